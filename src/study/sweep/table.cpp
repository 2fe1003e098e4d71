#include "study/sweep/table.hpp"

#include <algorithm>
#include <map>

#include "acim/base/text.hpp"
#include "acim/report/table.hpp"

namespace acim::study::sweep {
namespace {

constexpr std::size_t kMostFrontRows = 20;

/// Quotes as RFC 4180 does. A spreadsheet would evaluate text that starts like a formula, so that
/// gets an apostrophe in front.
std::string csv_cell(const std::string& text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  const bool like_formula =
      first != std::string::npos && text.find_first_of("=+-@") == first && !as_number(text);
  std::string cell = like_formula ? "'" : "";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return text.find_first_of(",;\"\t\r\n") == std::string::npos ? cell : '"' + cell + '"';
}

std::string csv_line(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = csv_cell(cell);
  return join(cells, ",") + '\n';
}

std::string metric_cell(const Row& row, const std::string& name) {
  const auto found = row.metrics.find(name);
  if (found == row.metrics.end() || found->is_null()) return "";
  return found->is_string() ? found->get<std::string>() : found->dump();
}

bool has_fixed_column(const Key& key) { return key.name == "model" || key.name == "seed"; }

}  // namespace

std::string format_table(const Space& space, const std::vector<Row>& rows) {
  std::vector<std::string> metrics = metric_names();
  std::erase_if(metrics, [&](const std::string& name) {
    return std::ranges::none_of(rows, [&](const Row& row) { return row.metrics.contains(name); });
  });
  std::vector<std::string> header{"point", "status", "reason", "model", "seed", "engine"};
  for (const Key& key : space.keys()) {
    if (!has_fixed_column(key)) header.push_back(key.name);
  }
  header.insert(header.end(), metrics.begin(), metrics.end());
  header.emplace_back("pareto");

  std::string text = csv_line(header);
  for (Index point = 0; point < space.size(); ++point) {
    const Row& row = rows[point];
    const RunRequest request = space.request_for(point);
    std::vector<std::string> cells{std::to_string(point),
                                   std::string(name_of(row.status)),
                                   row.reason,
                                   request.model.lexically_normal().string(),
                                   std::to_string(request.seed),
                                   std::string(name_of(row.engine))};
    for (std::size_t i = 0; i < space.keys().size(); ++i) {
      if (!has_fixed_column(space.keys()[i])) cells.push_back(space.values(point)[i]);
    }
    for (const std::string& name : metrics) cells.push_back(metric_cell(row, name));
    cells.emplace_back(row.pareto ? "1" : "0");
    text += csv_line(std::move(cells));
  }
  return text;
}

std::string status_text(const std::vector<Row>& rows, const std::vector<Index>& points) {
  std::map<Status, std::vector<Index>> by_status;
  for (const Index point : points) by_status[rows[point].status].push_back(point);
  std::string text;
  for (const auto& entry : by_status) {
    const Index first = std::ranges::min(entry.second);
    const std::string lead = fmt::format("{:>9} {:<12}", report::grouped(std::ssize(entry.second)),
                                         name_of(entry.first));
    text += entry.first == Status::ok
                ? lead.substr(0, lead.find_last_not_of(' ') + 1) + '\n'
                : report::wrap(lead, fmt::format("point {}: {}", first, rows[first].reason));
  }
  return text;
}

std::string front_text(const Space& space, const std::vector<Row>& rows,
                       const std::vector<Index>& front, const std::vector<Objective>& objectives) {
  if (front.empty()) return "No point is on the Pareto front.\n";
  std::vector<report::Table::Column> columns{{"point"}};
  for (const Key& key : space.keys()) columns.push_back({key.name});
  for (const Objective& objective : objectives) columns.push_back({objective.name});
  report::Table table(std::move(columns));
  const std::size_t shown = std::min(front.size(), kMostFrontRows);
  for (const Index point : std::span(front).first(shown)) {
    std::vector<std::string> cells = space.values(point);
    cells.insert(cells.begin(), std::to_string(point));
    for (const Objective& objective : objectives)
      cells.push_back(fmt::format("{:.6g}", rows[point].metric(objective.name).value_or(0)));
    table.add(std::move(cells));
  }
  return fmt::format("The Pareto front has {}{}:\n{}", report::counted(std::ssize(front), "point"),
                     shown < front.size() ? fmt::format(", of which the first {}", shown) : "",
                     table.text());
}

}  // namespace acim::study::sweep
