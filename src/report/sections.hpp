#pragma once

#include "acim/report/summary.hpp"

/// The parts of a summary, and what they share.
namespace acim::report {

/// Of a folded table.
inline constexpr std::size_t kMostRows = 24;

/// The first line: what ran, and then on which chip and engine.
std::string title(std::string_view work, const result::Result& result);
/// A labelled paragraph; nothing for no text.
std::string line(std::string_view label, const std::string& text);
std::string shown_name(const std::string& name, Layers layers);
std::size_t rows_shown(std::size_t all, Layers layers);
std::string folded_line(std::size_t shown, std::size_t all);
std::string rate_text(double rate);
/// A relative error as a signal-to-noise ratio.
std::string decibels(std::optional<double> error);

std::string scenario_lines(const result::Scenario& scenario, Index batch);
/// The rates that a server was tried at, if there was a search.
std::string search_table(const result::Scenario& scenario);

std::string assignment_text(const result::Assignment& assignment, Layers layers);
std::string experiments_text(const result::Experiments& experiments, const result::Summary& summary,
                             Layers layers);

}  // namespace acim::report
