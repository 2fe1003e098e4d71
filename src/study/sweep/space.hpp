#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "acim/study/sweep.hpp"

namespace acim::study::sweep {

inline constexpr std::string_view kDimensionPrefix = "dim.";
inline constexpr Index kMostDimension = (Index{1} << 31) - 1;
inline constexpr Index kMostSeed = std::numeric_limits<Index>::max();

/// The earliest work that a key can change. Points that agree up to a role share that work.
enum class Role {
  source,   ///< the model, its sizes, the chip's file and the data
  network,  ///< a parameter that the quantiser can see
  mapping,  ///< any other `compile` parameter
  values,   ///< any other parameter that the functional engine can see, and the seed
  time,     ///< a parameter that it cannot
};

struct Key {
  std::string name;
  Role role = Role::source;
  bool is_parameter = false;
  std::filesystem::path folder;
  bool counts_arrays = false;  ///< so it can decide which products overflow onto digital tiles
};

/// The points of a sweep, each a value for every key. The constructor checks every value.
class Space {
 public:
  explicit Space(const Request& request);

  Index size() const { return std::ssize(points_); }
  const std::vector<Key>& keys() const { return keys_; }
  const std::vector<std::string>& values(Index point) const { return points_[point]; }

  /// The sweep's run with the point's files, sizes and seed, but none of its parameters.
  RunRequest request_for(Index point) const;
  /// The point's parameters with a role from `first` to `last`.
  std::vector<config::Setting> settings(Index point, Role first, Role last) const;
  /// Equal for the points that agree on every key up to that role.
  std::string identity(Index point, Role last) const;
  /// Equal for the points that the quantiser cannot tell apart.
  std::string network_identity(Index point, bool has_digital_tiles) const;
  /// All points, with those that share work next to each other.
  std::vector<Index> sharing_order() const;

 private:
  void add_keys(const Axis& axis);

  const Request& request_;
  std::vector<Key> keys_;
  std::vector<std::vector<std::string>> points_;
};

/// The parameter that a setting names, with its value. Refuses an unknown key or a bad value.
config::Parameter parameter_of(const config::Setting& setting);
/// config::usual_key, which also keeps the letter case of a dimension's name.
std::string usual_axis_key(std::string_view key);
/// A preset's name as it is, or a file's from `folder`.
std::string chip_in(const std::filesystem::path& folder, const std::string& name);

}  // namespace acim::study::sweep
