#include "acim/base/json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>
#include <unordered_set>

#include "acim/base/error.hpp"
#include "acim/base/files.hpp"
#include "acim/base/text.hpp"

namespace acim {
namespace {

constexpr std::size_t kMostDepth = 64;
constexpr std::size_t kMostKeyBytes = 65536;
constexpr std::size_t kLineColumns = 100;

/// The library's own builder lets a later duplicate key win, and is quadratic in an object's size.
class Builder final : public nlohmann::json_sax<Json> {
 public:
  explicit Builder(Json& root) : root_(root) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(std::string& name) override {
    require(name.size() <= kMostKeyBytes, "a key is longer than {} bytes", kMostKeyBytes);
    require(open_.back().keys.insert(name).second, "the key '{}' appears twice; keep one", name);
    open_.back().key = std::move(name);
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view message = error.what();
    const std::size_t dash = message.find(" - ");
    fail<InputError>(
        "not valid JSON: {}",
        message.substr(dash == std::string_view::npos ? message.find(']') + 2 : dash + 3, 200));
  }

 private:
  struct Container {
    Json value;
    std::string key;
    std::unordered_set<std::string> keys;
  };

  bool open(Json empty) {
    require(open_.size() < kMostDepth, "nested deeper than {} levels", kMostDepth);
    open_.push_back({std::move(empty), {}, {}});
    return true;
  }

  bool close() {
    Json whole = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(whole));
  }

  bool add(Json value) {
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (Container& last = open_.back(); last.value.is_array()) {
      last.value.push_back(std::move(value));
    } else {
      append_member(last.value, std::move(last.key), std::move(value));
    }
    return true;
  }

  Json& root_;
  std::vector<Container> open_;
};

/// The library sets up a serialiser for each value, which takes longer than most need.
void write_string(const std::string& string, std::string& text) {
  const auto is_plain = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  };
  if (std::ranges::all_of(string, is_plain)) {
    ((text += '"') += string) += '"';
  } else {
    text += compact_json(string);
  }
}

void write_primitive(const Json& value, std::string& text) {
  const auto write_integer = [&](auto integer) {
    const fmt::format_int digits(integer);
    text.append(digits.data(), digits.size());
  };
  if (value.is_string()) {
    write_string(value.get_ref<const std::string&>(), text);
  } else if (value.is_number_unsigned()) {
    write_integer(value.get<Json::number_unsigned_t>());
  } else if (value.is_number_integer()) {
    write_integer(value.get<Json::number_integer_t>());
  } else {
    text += compact_json(value);
  }
}

void write_key(const std::string& key, std::string& text) {
  write_string(key, text);
  text += ": ";
}

/// Appends `value` on one line, and gives up once `text` is longer than `limit`.
bool write_flat(const Json& value, std::size_t limit, std::string& text) {
  if (value.is_primitive()) {
    write_primitive(value, text);
    return text.size() <= limit;
  }
  text += value.is_array() ? '[' : '{';
  for (auto item = value.begin(); item != value.end(); ++item) {
    if (item != value.begin()) text += ", ";
    if (value.is_object()) write_key(item.key(), text);
    if (!write_flat(*item, limit, text)) return false;
  }
  return (text += value.is_array() ? ']' : '}').size() < limit;
}

/// Appends a primitive after a space, if it fits the line.
bool continue_row(const Json& value, std::string& text) {
  const std::size_t start = text.size();
  write_primitive(value, text += ' ');
  if (text.size() - text.rfind('\n', start) <= kLineColumns) return true;
  text.resize(start);
  return false;
}

void write_indented(const Json& value, std::size_t indent, std::string& text) {
  if (value.is_primitive()) return write_primitive(value, text);
  const std::size_t start = text.size();
  const std::size_t line_end = text.rfind('\n') + 1 + kLineColumns;
  if (write_flat(value, line_end, text) || value.empty()) return;
  text.resize(start);
  text += value.is_array() ? '[' : '{';
  for (auto item = value.begin(); item != value.end(); ++item) {
    if (item != value.begin()) text += ',';
    const bool in_row = value.is_array() && item != value.begin() && item->is_primitive() &&
                        std::prev(item)->is_primitive();
    if (in_row && continue_row(*item, text)) continue;
    (text += '\n').append(indent + 2, ' ');
    if (value.is_object()) write_key(item.key(), text);
    write_indented(*item, indent + 2, text);
  }
  (text += '\n').append(indent, ' ').push_back(value.is_array() ? ']' : '}');
}

}  // namespace

Json parse_json(std::string_view text, std::string_view place) {
  require(!trimmed(text).empty(), "{}: the file is empty; expected JSON", place);
  require(text.substr(0, 4).find('\0') == std::string_view::npos,
          "{}: not UTF-8 text; if it is JSON, save it as UTF-8", place);
  std::istringstream stream{std::string(text)};
  Json root;
  Builder builder(root);
  try {
    Json::sax_parse(stream, &builder, Json::input_format_t::json, true, true);
  } catch (const InputError& error) {
    const std::streamoff read = stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    const auto line = 1 + std::ranges::count(text.substr(0, read - 1), '\n');
    fail<InputError>("{}:{}: {}", place, line, error.what());
  }
  return root;
}

std::string format_json(const Json& value) {
  std::string text;
  write_indented(value, 0, text);
  return text += '\n';
}

std::string compact_json(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void append_member(Json& object, std::string key, Json value) {
  if (object.is_null()) object = Json::object();
  auto& members = object.get_ref<Json::object_t&>();
  if (members.size() == members.capacity()) {
    // Left to itself, the vector would copy every value, because its keys are const.
    Json::object_t larger;
    larger.reserve(std::max<std::size_t>(4, 2 * members.size()));
    for (auto& member : members) larger.emplace_back(member.first, std::move(member.second));
    members.swap(larger);
  }
  members.emplace_back(std::move(key), std::move(value));
}

JsonReader::JsonReader(const Json& value, std::string place)
    : value_(std::shared_ptr<void>(), &value), place_(std::move(place)) {}

JsonReader JsonReader::open(const std::filesystem::path& file) {
  return parse(read_document(file), file.string());
}

JsonReader JsonReader::parse(std::string_view text, std::string place) {
  const auto document = std::make_shared<const Json>(parse_json(text, place));
  JsonReader reader(*document, std::move(place));
  reader.value_ = document;
  return reader;
}

std::string JsonReader::where() const {
  return place_ + (place_.empty() || path_.empty() ? "" : ": ") + path_;
}

void JsonReader::refuse(std::string_view problem) const {
  const std::string place = where();
  fail<InputError>("{}{}{}", place, place.empty() ? "" : ": ", problem);
}

bool JsonReader::is_null() const { return value_->is_null(); }
bool JsonReader::is_number() const { return value_->is_number(); }
bool JsonReader::is_text() const { return value_->is_string(); }
bool JsonReader::is_list() const { return value_->is_array(); }
bool JsonReader::is_object() const { return value_->is_object(); }

void JsonReader::expect(bool holds, std::string_view kind) const {
  if (holds) return;
  const std::string container = is_list() ? "a list" : "an object";
  refuse(fmt::format("expected {}, not {}", kind,
                     value_->is_primitive() ? compact_json(*value_).substr(0, 60) : container));
}

JsonReader JsonReader::inner(const Json& value, std::string path) const {
  JsonReader reader(value, place_);
  reader.value_ = {value_, &value};
  reader.path_ = std::move(path);
  return reader;
}

JsonReader JsonReader::member(const std::string& key, const Json& value) const {
  JsonReader reader = inner(value, path_.empty() ? key : path_ + "." + key);
  reader.key_ = key;
  return reader;
}

void JsonReader::allow_keys(std::span<const std::string_view> keys) const {
  expect(is_object(), "an object");
  for (auto item = value_->begin(); item != value_->end(); ++item) {
    if (std::ranges::find(keys, item.key()) != keys.end()) continue;
    refuse(fmt::format("unknown key '{}'; {}", item.key(),
                       suggest(item.key(), std::vector<std::string>(keys.begin(), keys.end()))));
  }
}

JsonReader JsonReader::operator[](std::string_view key) const {
  expect(is_object(), "an object");
  const auto found = value_->find(key);
  if (found == value_->end()) refuse(fmt::format("the key '{}' is missing", key));
  return member(found.key(), *found);
}

std::optional<JsonReader> JsonReader::find(std::string_view key) const {
  expect(is_object(), "an object");
  const auto found = value_->find(key);
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return member(found.key(), *found);
}

std::vector<JsonReader> JsonReader::members() const {
  expect(is_object(), "an object");
  std::vector<JsonReader> readers;
  for (auto item = value_->begin(); item != value_->end(); ++item) {
    readers.push_back(member(item.key(), *item));
  }
  return readers;
}

std::vector<JsonReader> JsonReader::items() const {
  expect(is_list(), "a list");
  std::vector<JsonReader> readers;
  readers.reserve(value_->size());
  for (const Json& item : *value_) {
    readers.push_back(inner(item, fmt::format("{}[{}]", path_, readers.size())));
  }
  return readers;
}

Index JsonReader::integer(Index least, Index most) const {
  expect(is_number(), "a whole number");
  if (value_->is_number_integer()) {
    const auto value = value_->get<Index>();
    const bool wrapped = value < 0 && value_->is_number_unsigned();
    if (!wrapped && least <= value && value <= most) return value;
  }
  return within(where(), [&] { return parse_integer(compact_json(*value_), least, most); });
}

double JsonReader::number(double least, double most) const {
  expect(is_number(), "a number");
  const auto value = value_->get<double>();
  if (least <= value && value <= most) return value;
  return within(where(), [&] { return parse_number(compact_json(*value_), least, most); });
}

bool JsonReader::flag() const {
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

std::string JsonReader::text() const {
  expect(is_text(), "a string");
  return value_->get<std::string>();
}

std::string JsonReader::spelling() const {
  expect(value_->is_primitive(), "one value");
  if (is_null()) return "none";
  return is_text() ? text() : compact_json(*value_);
}

std::vector<Index> JsonReader::integers() const {
  std::vector<Index> values;
  for (const JsonReader& item : items()) values.push_back(item.integer());
  return values;
}

std::vector<double> JsonReader::numbers() const {
  std::vector<double> values;
  for (const JsonReader& item : items()) values.push_back(item.number());
  return values;
}

int JsonReader::choose(std::span<const std::string_view> names) const {
  const std::string typed = text();
  return within(where(), [&] { return parse_choice(typed, names); });
}

}  // namespace acim
