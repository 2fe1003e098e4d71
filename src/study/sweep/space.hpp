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

/// The earliest work that a key can change. Points that agree up to a role can share that work.
enum class Role {
  data,  ///< the model, its sizes and the data
  chip,  ///< the chip's file
  // As config::Affects. The seed affects only values.
  network,
  mapping,
  prices,
  values,
};

struct Key {
  std::string name;
  Role role = Role::data;
  bool is_parameter = false;
  std::filesystem::path folder;
};

/// The points of a sweep, each a value for every key. The constructor checks every value.
class Space {
 public:
  explicit Space(const Request& request);

  Index size() const { return std::ssize(points_); }
  const std::vector<Key>& keys() const { return keys_; }
  const std::vector<std::string>& values(Index point) const { return points_[point]; }

  /// The sweep's run with the point's files, sizes, seed and parameters.
  RunRequest request_for(Index point) const;
  const std::vector<config::Setting>& common_settings() const { return request_.base.settings; }
  /// Equal for the points that agree on every key up to that role.
  std::string identity(Index point, Role last) const;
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
