#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "study/sweep/space.hpp"

namespace acim::study::sweep {

/// Tells contents apart within one build of the simulator.
std::string digest_of(std::string_view bytes);

/// All that the points read. The constructor opens and checks every file, before any slow work.
class Sources {
 public:
  Sources(const Request& request, const Space& space);

  /// Changes with the simulator, and with any file or setting that can change the point's result.
  const std::string& fingerprint(Index point) const { return fingerprints_[point]; }
  /// The chip's parameters before the point's own, spelt out by key.
  const std::map<std::string, std::string>& parameters(Index point) const;
  /// Refuses to go on if a file has been written since it was fingerprinted.
  void require_unchanged() const;

 private:
  struct Source {
    std::string digest;
    std::map<std::string, std::string> parameters;
  };
  struct File {
    std::string digest;
    std::filesystem::file_time_type written;
  };

  Source open(const RunRequest& request);
  std::string describe_point(Index point);
  std::string describe_data(const std::string& argument);
  std::string describe_parameter(const std::string& key, const config::Parameter& parameter);
  std::string file_digest(const std::filesystem::path& file);

  const Space& space_;
  std::map<std::string, Source> sources_;  ///< by Space::identity
  std::map<std::filesystem::path, File> files_;
  std::vector<std::string> fingerprints_;
};

}  // namespace acim::study::sweep
