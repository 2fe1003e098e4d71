#include "acim/base/text.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>

#include "acim/base/error.hpp"

namespace acim {
namespace {

constexpr std::size_t kMostListed = 12;

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == b[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

/// A name that only lacks its section or its unit is as close as one with a slip of the finger.
std::size_t unlikeness(const std::string& typed, const std::string& known) {
  const bool shortened = known.starts_with(typed + "_") || known.ends_with("." + typed);
  return shortened ? 1 : edit_distance(typed, known);
}

template <class T>
std::optional<T> parse_whole(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return lowered;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (std::size_t first = 0; first <= text.size();) {
    const std::size_t end = std::min(text.find(separator, first), text.size());
    pieces.emplace_back(trimmed(text.substr(first, end - first)));
    first = end + 1;
  }
  return pieces;
}

std::string join(std::span<const std::string> pieces, std::string_view separator) {
  std::string joined;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) joined += separator;
    joined += piece;
  }
  return joined;
}

// Not fnmatch: exporters put brackets in layer names, and those must stand for themselves.
bool matches_glob(std::string_view pattern, std::string_view text) {
  std::size_t next = 0;
  std::size_t after_star = 0;
  std::size_t star_end = 0;
  for (std::size_t at = 0; at < text.size();) {
    if (next < pattern.size() && pattern[next] == '*') {
      after_star = ++next;
      star_end = at;
    } else if (next < pattern.size() && (pattern[next] == '?' || pattern[next] == text[at])) {
      ++next;
      ++at;
    } else if (after_star > 0) {
      next = after_star;
      at = ++star_end;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', next) == std::string_view::npos;
}

std::string suggest(std::string_view name, std::span<const std::string> known) {
  if (known.empty()) return "there are none to choose from";
  const std::string typed = lower_case(name.substr(0, 256));
  const auto distance = [&](const std::string& other) {
    return unlikeness(typed, lower_case(other));
  };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  if (distance(nearest) <= 1 + typed.size() / 3) return fmt::format("did you mean '{}'?", nearest);
  if (known.size() > kMostListed) return fmt::format("the nearest is '{}'", nearest);
  return "use one of " + join(known);
}

std::optional<double> as_number(std::string_view text) {
  const std::optional<double> value = parse_whole<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

double parse_number(std::string_view text, double least, double most) {
  const std::optional<double> value = as_number(text);
  if (!value)
    fail<InputError>("'{}' is not a number; write it like 2.5 or 1e-3, with no unit", text);
  require(least <= *value && *value <= most, "{} is out of range; use {:g} to {:g}", text, least,
          most);
  return *value;
}

Index parse_integer(std::string_view text, Index least, Index most) {
  std::optional<Index> value = parse_whole<Index>(text);
  if (!value) {
    const std::optional<double> real = parse_whole<double>(text);
    if (!real || *real != std::floor(*real)) {
      fail<InputError>("'{}' is not a whole number; write it like 4096 or 1e3, with no unit", text);
    }
    if (std::abs(*real) < 0x1p63) value = static_cast<Index>(*real);
  }
  if (!value || *value < least || *value > most) {
    fail<InputError>("{} is out of range; use {} to {}", text, least, most);
  }
  return *value;
}

bool parse_flag(std::string_view text) {
  constexpr std::array<std::string_view, 8> kWords{"false", "true", "off", "on",
                                                   "no",    "yes",  "0",   "1"};
  const auto* found = std::ranges::find(kWords, lower_case(trimmed(text)));
  require(found != kWords.end(), "'{}' is neither true nor false", text);
  return (found - kWords.begin()) % 2 == 1;
}

int parse_choice(std::string_view text, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, lower_case(trimmed(text)), lower_case);
  if (found == names.end()) {
    fail<InputError>("'{}' is not a choice; use one of {}", text,
                     join(std::vector<std::string>(names.begin(), names.end())));
  }
  return static_cast<int>(found - names.begin());
}

}  // namespace acim
