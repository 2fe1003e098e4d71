#include "study/sweep/row.hpp"

#include "acim/result/file.hpp"

namespace acim::study::sweep {

std::string encode(const Row& row) {
  const Json json{{"status", std::string(name_of(row.status))},
                  {"reason", row.reason},
                  {"metrics", row.metrics},
                  {"notes", row.notes}};
  return compact_json(json);
}

Row decode_row(const JsonReader& json) {
  Row row{static_cast<Status>(json["status"].choose(kStatusNames)), json["reason"].text()};
  row.metrics = json["metrics"].json();
  for (const JsonReader& note : json["notes"].items()) row.notes.push_back(note.text());
  return row;
}

std::vector<std::string> metric_names() {
  std::vector<std::string> names = result::summary_keys();
  names.insert(names.end(), {"output_error", "accuracy_samples"});
  return names;
}

}  // namespace acim::study::sweep
