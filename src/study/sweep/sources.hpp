#pragma once

#include <map>
#include <string>
#include <vector>

#include "study/sweep/space.hpp"

namespace acim::study::sweep {

/// All that the points read. The constructor opens and checks every file, before any slow work, so
/// a JobFiles holds every later read to the contents that are summed up here.
class Sources {
 public:
  Sources(const Request& request, const Space& space);

  Index size() const { return std::ssize(keys_); }
  /// The digest of the simulator's executable.
  const std::string& build() const { return build_; }
  /// Equal for points of any two sweeps that have the same engine, chip, seed, samples and contents
  /// of files, whatever their numbers.
  const std::string& key(Index point) const { return keys_[point]; }
  /// Also changes with the build, and with which parameters are given, as notes and refusals do.
  const std::string& fingerprint(Index point) const { return fingerprints_[point]; }
  /// Equal for sweeps of one build whose points have the same keys in the same order.
  const std::string& identity() const { return identity_; }
  /// The chip's parameters before the point's own, spelt out by key.
  const std::map<std::string, std::string>& parameters(Index point) const;

 private:
  struct Source {
    std::string digest;
    std::map<std::string, std::string> contents;  ///< of each parameter, before any setting
    std::map<std::string, std::string> parameters;
  };

  Source open(const RunRequest& request);
  void add_point(Index point, const std::string& common);
  std::string describe_data(const std::string& argument);
  const std::string& describe_setting(const config::Setting& setting);

  const Space& space_;
  std::string build_;
  std::map<std::string, Source> sources_;  ///< by Space::identity
  std::map<std::string, std::string> file_digests_;
  std::map<std::string, std::string> settings_;
  std::vector<std::string> keys_;
  std::vector<std::string> fingerprints_;
  std::string identity_;
};

}  // namespace acim::study::sweep
