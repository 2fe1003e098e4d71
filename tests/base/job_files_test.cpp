#include "acim/base/job_files.hpp"

#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <fstream>
#include <thread>

#include "acim/base/digest.hpp"
#include "acim/base/files.hpp"
#include "support/files.hpp"
#include "support/refusal.hpp"

namespace acim {
namespace {

class OneJob : public testing::Test {
 protected:
  OneJob() {
    write_file(file_, "first");
    std::this_thread::sleep_for(std::chrono::milliseconds(20));  // a file's clock is coarse
  }

  /// In place, with the same size and the same time of writing.
  void overwrite() const {
    const auto written = std::filesystem::last_write_time(file_);
    std::fstream(file_, std::ios::in | std::ios::out) << "other";
    std::filesystem::last_write_time(file_, written);
  }

  test::ScratchFolder folder_;
  std::filesystem::path file_ = folder_ / "file";
  std::array<std::byte, 1> byte_{};
};

TEST_F(OneJob, ADocumentIsReadOnce) {
  {
    const JobFiles job;
    EXPECT_EQ(read_document(file_), "first");
    overwrite();
    EXPECT_EQ(read_document(file_), "first");
    EXPECT_EQ(read_document(file_, Reading::output), "other");
    std::filesystem::rename(file_, folder_ / "moved");
    EXPECT_TRUE(file_exists(file_));
    EXPECT_EQ(read_file(file_), "first");
    job.require_sound();
  }
  EXPECT_FALSE(file_exists(file_));
}

TEST_F(OneJob, ALaterJobNeverGetsWhatAnEarlierOneRead) {
  const JobFiles earlier;
  read_file(file_);
  overwrite();
  const JobFiles later;
  EXPECT_REFUSAL(read_file(file_), "changed while it was in use");
}

TEST_F(OneJob, AStreamedFileThatIsOverwrittenIsRefused) {
  const InputFile input(file_);
  input.read_at(0, byte_);
  overwrite();
  EXPECT_REFUSAL(input.read_at(0, byte_), "changed while it was in use");
}

TEST_F(OneJob, AReplacedFileServesItsReaderButIsNotOpenedAgain) {
  const JobFiles job;
  const InputFile input(file_);
  write_file(file_, "other");
  input.read_at(0, byte_);
  EXPECT_EQ(byte_[0], std::byte{'f'});
  EXPECT_REFUSAL(job.require_sound(), "changed while it was in use");
  EXPECT_REFUSAL(digest_of_file(file_), "changed while it was in use");
}

TEST_F(OneJob, AFailedWriteIsRemembered) {
  const JobFiles job;
  EXPECT_REFUSAL(write_file(file_ / "inside", ""), "cannot make the folder");
  EXPECT_REFUSAL(job.require_sound(), "cannot make the folder");
}

TEST(Digests, AreThoseOfXxh3) {
  EXPECT_EQ(digest_of(""), "2d06800538d394c2");  // from xxHash's own sanity check
  const test::ScratchFolder folder;
  const std::string bytes(1'000'001, 'x');
  write_file(folder / "a", bytes);
  EXPECT_EQ(digest_of_file(folder / "a"), digest_of(bytes));
}

}  // namespace
}  // namespace acim
