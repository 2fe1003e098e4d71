#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "acim/base/integers.hpp"

namespace acim::config {

/// The last moment at which a parameter can change.
enum class Stage {
  compile,  ///< shapes the artifact, so an artifact refuses another value
  program,  ///< shapes the conductances
  run,
};

constexpr std::string_view stage_name(Stage stage) {
  return std::array{"compile", "program", "run"}.at(static_cast<std::size_t>(stage));
}

/// The earliest work of a run that reads a parameter. Runs that agree on all that a piece of work
/// reads can share it, as the points of a sweep do.
enum class Affects {
  network,  ///< the quantiser
  mapping,
  prices,  ///< the mapper too, if it seeks the least energy or has to keep to a power cap
  values,  ///< only the engines
};

/// Both are allowed. Those of an integer are whole, and fit an Index.
struct Limits {
  double least = 0;
  double most = 0;
};

/// What a parameter's one declaration says about it.
struct Field {
  std::string_view name;  ///< ends in its unit, where it has one
  Stage stage;
  std::string_view unit;     ///< "cycles", "bytes", "ohm"; empty for a count, ratio or choice
  std::string_view meaning;  ///< also shown when a value is refused
  /// Unset is always safe: the network for a `compile` parameter, and the mapping for any other.
  std::optional<Affects> affects{};
};

/// Visits the declarations of a section: each section has `void describe(Fields&)`, and reading,
/// writing, range checks and the reference page are all visitors.
class Fields {
 public:
  /// An optional parameter that is unset is written as null or "none".
  using Number = std::variant<int*, Index*, double*, std::optional<int>*, std::optional<Index>*,
                              std::optional<double>*>;

  virtual ~Fields() = default;

  virtual void number(const Field& field, Number value, Limits limits) = 0;
  virtual void flag(const Field& field, bool& value) = 0;
  virtual void text(const Field& field, std::string& value) = 0;
  /// Text that is a file if it has a folder or an extension, and is then kept as an absolute path.
  virtual void file(const Field& field, std::string& value) { text(field, value); }

  /// `names` are in the order of the enumerators.
  template <class Enum>
  void choice(const Field& field, Enum& value, std::initializer_list<std::string_view> names) {
    choice(field, value, std::span<const std::string_view>(names));
  }
  template <class Enum>
  void choice(const Field& field, Enum& value, std::span<const std::string_view> names) {
    int position = static_cast<int>(value);
    choose(field, position, names);
    value = static_cast<Enum>(position);
  }

  template <class Section>
  void section(std::string_view name, Section& inner) {
    const std::size_t length = prefix_.size();
    prefix_.append(name).push_back('.');
    inner.describe(*this);
    prefix_.resize(length);
  }

 protected:
  virtual void choose(const Field& field, int& position,
                      std::span<const std::string_view> names) = 0;

  /// The dotted path of a field of the section being visited.
  std::string path(const Field& field) const { return prefix_ + std::string(field.name); }

 private:
  std::string prefix_;
};

}  // namespace acim::config
