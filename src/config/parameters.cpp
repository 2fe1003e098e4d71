#include "acim/config/parameters.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>

#include "acim/base/error.hpp"
#include "acim/base/files.hpp"
#include "acim/base/text.hpp"
#include "acim/config/layers.hpp"

namespace acim::config {
namespace {

template <class T>
constexpr bool kOptional = false;
template <class T>
constexpr bool kOptional<std::optional<T>> = true;

template <class T>
Value to_value(const T& number) {
  if constexpr (kOptional<T>) {
    return number ? to_value(*number) : Value();
  } else if constexpr (std::is_integral_v<T>) {
    return Index{number};
  } else {
    return number;
  }
}

template <class T>
void parse_into(T& number, std::string_view text, Limits limits) {
  if constexpr (kOptional<T>) {
    const std::string word = lower_case(text);
    number.reset();
    if (word != "none" && word != "null") parse_into(number.emplace(), text, limits);
  } else if constexpr (std::is_integral_v<T>) {
    number = static_cast<T>(
        parse_integer(text, static_cast<Index>(limits.least), static_cast<Index>(limits.most)));
  } else {
    number = parse_number(text, limits.least, limits.most);
  }
}

/// Anything else is the name of something built in, which may hold a decimal point.
bool is_file_name(const std::filesystem::path& name) {
  const std::string extension = name.extension();
  return name.has_parent_path() || extension.find_first_not_of("0123456789", 1) == 1;
}

std::string lead(const Setting& setting) {
  return setting.place.empty() ? "" : setting.place + ": ";
}

class Lister final : public Fields {
 public:
  std::vector<Parameter> listed;

  void number(const Field& field, Number value, Limits limits) override {
    std::visit(
        [&]<class T>(T* number) {
          add(field, to_value(*number),
              fmt::format("{} to {}{}", spell(limits.least), spell(limits.most),
                          kOptional<T> ? ", or none" : ""));
        },
        value);
  }
  void flag(const Field& field, bool& value) override { add(field, value, "true, false"); }
  void text(const Field& field, std::string& value) override { add(field, value, "text"); }
  void file(const Field& field, std::string& value) override {
    add(field, value, "a name or a file");
    listed.back().names_file = is_file_name(value);
  }

 private:
  void choose(const Field& field, int& position, std::span<const std::string_view> names) override {
    add(field, std::string(names[position]),
        join(std::vector<std::string>(names.begin(), names.end())));
  }
  void add(const Field& field, Value value, std::string allowed) {
    listed.push_back({path(field), field, std::move(value), std::move(allowed)});
  }
};

class Assigner final : public Fields {
 public:
  explicit Assigner(std::span<const Setting> settings) {
    for (const Setting& setting : settings) pending_.emplace(lower_case(setting.key), &setting);
  }

  const Setting* unclaimed() const { return pending_.empty() ? nullptr : pending_.begin()->second; }

  void number(const Field& field, Number value, Limits limits) override {
    claim(field, [&](const Setting& setting) {
      std::visit([&](auto* number) { parse_into(*number, setting.value, limits); }, value);
    });
  }
  void flag(const Field& field, bool& value) override {
    claim(field, [&](const Setting& setting) { value = parse_flag(setting.value); });
  }
  void text(const Field& field, std::string& value) override {
    claim(field, [&](const Setting& setting) { value = setting.value; });
  }
  void file(const Field& field, std::string& value) override {
    claim(field, [&](const Setting& setting) {
      value = setting.value;
      if (is_file_name(value)) {
        value = absolute(setting.folder / value).lexically_normal();
      } else if (!file_exists(value)) {
        value = lower_case(value);
      }
    });
  }

 private:
  void choose(const Field& field, int& position, std::span<const std::string_view> names) override {
    claim(field, [&](const Setting& setting) { position = parse_choice(setting.value, names); });
  }

  void claim(const Field& field, const std::function<void(const Setting&)>& take) {
    const auto [first, end] = pending_.equal_range(lower_case(path(field)));
    for (auto entry = first; entry != end; ++entry) {
      const Setting& setting = *entry->second;
      try {
        take(setting);
      } catch (const InputError& error) {
        fail<InputError>("{}{}: {}. {}: {}", lead(setting), setting.key, error.what(), path(field),
                         field.meaning);
      }
    }
    pending_.erase(first, end);
  }

  std::multimap<std::string, const Setting*> pending_;
};

/// As printf's %g, unless that loses digits.
std::string spell_number(double number) {
  std::array<char, 16> brief{};
  char* const first = brief.data();
  char* const end =
      std::to_chars(first, first + brief.size(), number, std::chars_format::general, 6).ptr;
  const std::string text(first, end);
  return as_number(text) == number ? text : fmt::format("{}", number);
}

}  // namespace

std::string spell(const Value& value) {
  return std::visit(
      []<class T>(const T& held) -> std::string {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return "none";
        } else if constexpr (std::is_same_v<T, double>) {
          return spell_number(held);
        } else {
          return fmt::format("{}", held);
        }
      },
      value);
}

std::string usual_key(std::string_view key) {
  std::string lowered = lower_case(key);
  if (!lowered.starts_with(kLayersPrefix)) return lowered;
  return std::string(kLayersPrefix).append(key.substr(kLayersPrefix.size()));
}

Setting parse_setting(std::string_view text, std::string place) {
  const std::size_t equals = text.find('=');
  const std::string_view key = trimmed(text.substr(0, equals));
  const std::string_view value =
      equals == std::string_view::npos ? "" : trimmed(text.substr(equals + 1));
  require(!key.empty() && !value.empty(), "{} '{}': write KEY=VALUE, such as noc.width=8", place,
          text);
  return {usual_key(key), std::string(value), std::move(place)};
}

std::vector<Setting> parse_settings(const std::vector<std::string>& texts) {
  std::vector<Setting> settings;
  settings.reserve(texts.size());
  for (const std::string& text : texts) settings.push_back(parse_setting(text));
  return settings;
}

std::vector<Parameter> list_parameters(const Describe& describe) {
  Lister lister;
  describe(lister);
  return std::move(lister.listed);
}

void assign(const Describe& describe, std::span<const Setting> settings) {
  if (settings.empty()) return;
  Assigner assigner(settings);
  describe(assigner);
  const Setting* unknown = assigner.unclaimed();
  if (unknown == nullptr) return;
  std::vector<std::string> keys;
  for (Parameter& parameter : list_parameters(describe)) keys.push_back(std::move(parameter.key));
  fail<InputError>("{}unknown parameter '{}'; {} (`acimsim chips m1076` lists them all)",
                   lead(*unknown), unknown->key, suggest(unknown->key, keys));
}

}  // namespace acim::config
