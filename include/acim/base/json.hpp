#pragma once

#include <filesystem>
#include <initializer_list>
#include <limits>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "acim/base/integers.hpp"

namespace acim {

/// Include <nlohmann/json.hpp> to build one. JsonReader reads one without it.
using Json = nlohmann::ordered_json;

/// Accepts a byte-order mark and comments; refuses duplicate keys and nesting deeper than 64.
/// Errors start with `place` and the line.
Json parse_json(std::string_view text, std::string_view place);

/// Indented, with each short list or record on one line and a newline at the end.
std::string format_json(const Json& value);

/// On one line. Both replace bytes that are not UTF-8.
std::string compact_json(const Json& value);
/// Adds a key that is known to be new in constant time, where operator[] would search.
void append_member(Json& object, std::string key, Json value);

/// A typed view of a JSON value, whose InputErrors name the file and the path to the value, as in
/// "a.json: tasks[3].node: ...".
class JsonReader {
 public:
  /// Views a value that outlives the reader. `place` may be empty.
  explicit JsonReader(const Json& value, std::string place = "");
  /// These keep the document for as long as any view of it lives.
  static JsonReader open(const std::filesystem::path& file);
  static JsonReader parse(std::string_view text, std::string place);

  const Json& json() const { return *value_; }
  /// The key under which `members`, `find` or `[]` found this value.
  const std::string& key() const { return key_; }
  /// The file and the path.
  std::string where() const;
  [[noreturn]] void refuse(std::string_view problem) const;

  bool is_null() const;
  bool is_number() const;
  bool is_text() const;
  bool is_list() const;
  bool is_object() const;

  /// Refuses any other key, naming the nearest of these.
  void allow_keys(std::span<const std::string_view> keys) const;
  void allow_keys(std::initializer_list<std::string_view> keys) const {
    allow_keys(std::span(keys));
  }
  JsonReader operator[](std::string_view key) const;
  /// Empty if the key is absent or null.
  std::optional<JsonReader> find(std::string_view key) const;
  std::vector<JsonReader> members() const;
  std::vector<JsonReader> items() const;

  /// Accepts 1e3 and 1000.0 for 1000.
  Index integer(Index least = std::numeric_limits<Index>::min(),
                Index most = std::numeric_limits<Index>::max()) const;
  double number(double least = std::numeric_limits<double>::lowest(),
                double most = std::numeric_limits<double>::max()) const;
  bool flag() const;
  std::string text() const;
  /// A number, flag or string as someone would type it on a command line; null is "none".
  std::string spelling() const;
  std::vector<Index> integers() const;
  std::vector<double> numbers() const;

  /// The position among `names`, in any letter case.
  int choose(std::span<const std::string_view> names) const;
  /// `names` are in the order of the enumerators.
  template <class Enum>
  Enum choice(std::initializer_list<std::string_view> names) const {
    return static_cast<Enum>(choose(names));
  }

 private:
  JsonReader member(const std::string& key, const Json& value) const;
  JsonReader inner(const Json& value, std::string path) const;
  void expect(bool holds, std::string_view kind) const;

  std::shared_ptr<const Json> value_;
  std::string place_;
  std::string path_;
  std::string key_;
};

}  // namespace acim
