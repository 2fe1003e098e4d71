#pragma once

#include <optional>
#include <string>
#include <vector>

#include "acim/base/integers.hpp"

namespace acim::report {

/// Columns of text for a terminal. A column whose cells are all empty is left out.
class Table {
 public:
  enum class Align { left, right };
  struct Column {
    std::string heading;
    Align align = Align::right;
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  void add(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  std::string text() const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

/// Breaks a paragraph at 100 columns. `lead` starts the first line, and sets the others' indent.
std::string wrap(const std::string& lead, const std::string& paragraph);

// Numbers as people read them. An absent one is empty.
std::string grouped(std::optional<Index> count);                     ///< "12,345"
std::string percent(std::optional<double> share, int decimals = 1);  ///< "6.3%"
std::string with_prefix(double value, std::string_view unit);        ///< "1.25 ms"
std::string counted(Index count, std::string_view noun);             ///< "1 tile", "2 tiles"

}  // namespace acim::report
