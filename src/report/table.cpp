#include "acim/report/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "acim/base/text.hpp"

namespace acim::report {
namespace {

constexpr std::size_t kPageColumns = 100;

}  // namespace

std::string Table::text() const {
  std::vector<std::size_t> widths(columns_.size());
  std::vector<std::string> headings;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    for (const auto& row : rows_) widths[i] = std::max(widths[i], row[i].size());
    if (widths[i] > 0) widths[i] = std::max(widths[i], columns_[i].heading.size());
    headings.push_back(columns_[i].heading);
  }
  std::string text;
  const auto write = [&](const std::vector<std::string>& cells) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string padding(widths[i] - cells[i].size(), ' ');
      text += (columns_[i].align == Align::left ? cells[i] + padding : padding + cells[i]) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1).push_back('\n');
  };
  write(headings);
  std::ranges::for_each(rows_, write);
  return text;
}

std::string wrap(const std::string& lead, const std::string& paragraph) {
  std::string text = lead;
  std::size_t column = lead.size();
  for (const std::string& word : split(paragraph, ' ')) {
    if (column > lead.size()) {
      const bool fits = column + 1 + word.size() <= kPageColumns;
      text.append(fits ? " " : "\n").append(fits ? 0 : lead.size(), ' ');
      column = fits ? column + 1 : lead.size();
    }
    text += word;
    column += word.size();
  }
  return text + "\n";
}

std::string grouped(std::optional<Index> count) {
  if (!count) return "";
  std::string digits = std::to_string(*count);
  for (Index at = std::ssize(digits) - 3; at > (*count < 0 ? 1 : 0); at -= 3) {
    digits.insert(at, 1, ',');
  }
  return digits;
}

std::string percent(std::optional<double> share, int decimals) {
  return share ? fmt::format("{:.{}f}%", 100 * *share, decimals) : "";
}

std::string with_prefix(double value, std::string_view unit) {
  constexpr std::array<std::string_view, 10> kPrefixes{"f", "p", "n", "u", "m",
                                                       "",  "k", "M", "G", "T"};
  // From 999.5 on, three digits round up to the next prefix.
  const double thousands = value == 0 ? 0 : std::floor(std::log10(std::abs(value) / 0.9995) / 3);
  const int power = static_cast<int>(std::clamp(thousands, -5.0, 4.0));
  return fmt::format("{:.3g} {}{}", value / std::pow(1e3, power), kPrefixes.at(power + 5), unit);
}

std::string counted(Index count, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(count), noun, count == 1 ? "" : "s");
}

}  // namespace acim::report
