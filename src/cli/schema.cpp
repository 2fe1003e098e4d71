#include "acim/study/schema.hpp"

#include "acim/base/error.hpp"
#include "acim/base/files.hpp"
#include "acim/base/replace.hpp"
#include "acim/cli/common.hpp"

namespace acim::cli {
namespace {

void write_schemas(const std::filesystem::path& folder) {
  for (int kind = 0; const std::string_view name : study::schema::kKindNames) {
    const std::filesystem::path file = folder / fmt::format("{}.schema.json", name);
    const std::string title = fmt::format(R"("title": "acimsim {}")", name);
    require_replaceable(
        file, [&](std::string_view start) { return start.find(title) != std::string_view::npos; });
    write_file(file, format_schema(static_cast<study::schema::Kind>(kind++)));
  }
}

}  // namespace

Action schema(Options& options) {
  const auto& kind =
      options.optional_choice("KIND", study::schema::kKindNames, "The schema to print");
  const auto& out = options.text("--out", "DIR", "Write all three there, as KIND.schema.json");
  return [&] {
    require(kind.has_value() == out.empty(), "give either chip, sweep or artifact, or --out DIR");
    if (kind) return print_text(format_schema(static_cast<study::schema::Kind>(*kind)));
    write_schemas(out);
    return 0;
  };
}

}  // namespace acim::cli
