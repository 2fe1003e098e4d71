#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <string>

namespace acim::test {

inline std::filesystem::path source_file(const std::string& relative) {
  return std::filesystem::path(ACIM_SOURCE_DIR) / relative;
}

/// Third-party models and reference data, kept beside the checkout.
inline std::filesystem::path shared_file(const std::string& relative) {
  return source_file("../shared") / relative;
}

/// An empty folder that is removed with the object.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string pattern = testing::TempDir() + "acimsim-XXXXXX";
    path_ = mkdtemp(pattern.data());
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path_); }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

}  // namespace acim::test

#define SKIP_WITHOUT_SHARED()                                \
  if (!std::filesystem::exists(acim::test::shared_file(""))) \
  GTEST_SKIP() << "needs the reference data in ../shared"
