#include <algorithm>

#include "acim/base/embedded.hpp"
#include "acim/base/error.hpp"
#include "acim/base/files.hpp"
#include "acim/base/replace.hpp"
#include "acim/report/html.hpp"
#include "report/html/data.hpp"

namespace acim {

std::span<const EmbeddedFile> page_files();
std::span<const EmbeddedFile> chart_library_files();

}  // namespace acim

namespace acim::report {
namespace {

namespace fs = std::filesystem;

/// How every report starts, and so how one is told from a file of the user's.
constexpr std::string_view kSignature = "<!doctype html>\n<!-- Written by acimsim report. -->\n";

std::string_view page_file(std::string_view name) {
  const auto found = std::ranges::find(page_files(), name, &EmbeddedFile::name);
  ensure(found != page_files().end(), "the page has no file '{}'", name);
  return found->bytes;
}

/// Only a '<' can end a script element, and JSON has those only in strings.
std::string safe_in_script(std::string_view json) {
  std::string safe;
  for (const char letter : json) {
    if (letter == '<') {
      safe += "\\u003c";
    } else {
      safe += letter;
    }
  }
  return safe;
}

std::string page_of(const std::string& data, std::initializer_list<std::string_view> scripts) {
  std::string script(page_file("widgets"));
  for (const std::string_view name : scripts) script += page_file(name);
  return std::string(kSignature) +
         fmt::format(fmt::runtime(page_file("frame")), fmt::arg("style", page_file("style")),
                     fmt::arg("library", chart_library_files().front().bytes),
                     fmt::arg("data", safe_in_script(data)), fmt::arg("script", script));
}

std::string page_for(const fs::path& folder) {
  if (const fs::path points = folder / "points.csv"; is_taken(points)) {
    return page_of(sweep_page_data(folder / "sweep.json", points), {"sweep"});
  }
  require(is_taken(folder / "result.json"),
          "'{}' is not a folder with a result.json or a points.csv; give the --out folder of a run "
          "or a sweep",
          folder.string());
  return page_of(run_page_data(folder / "result.json"),
                 {"mesh", "engines", "scenario", "generation", "run"});
}

}  // namespace

fs::path write_html_report(const fs::path& folder) {
  fs::path file = folder / "report.html";
  require_replaceable(file, kSignature);
  write_file(file, page_for(folder));
  return file;
}

void remove_html_report(const fs::path& folder) {
  remove_if_ours(folder / "report.html", kSignature);
}

}  // namespace acim::report
