#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <iterator>
#include <string>
#include <thread>
#include <vector>

#include "base/error.h"
#include "gtest/gtest.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

class FilesTest : public testing::Test {
 protected:
  FilesTest() { fs::create_directories(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  fs::path Path(const char* name) const { return folder_ / name; }
  int64_t Entries() const { return std::distance(fs::directory_iterator(folder_), {}); }

 private:
  fs::path folder_ = fs::path(testing::TempDir()) / absl::StrCat("files_test.", getpid());
};

TEST_F(FilesTest, ReadsBackWhatReplacedAFile) {
  for (const size_t size : {200'000, 0, 1, 65'536}) {
    std::string bytes(size, '\0');
    for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<char>(i % 251);
    ASSERT_EQ(ReplaceFile(Path("a"), absl::Cord(bytes)), absl::OkStatus());
    EXPECT_TRUE(ReadFile(Path("a"), size).value() == bytes) << size;
    EXPECT_EQ(Entries(), 1);
  }
}

TEST_F(FilesTest, RefusesWhatIsMissingTooLongOrAFolder) {
  ASSERT_EQ(ReplaceFile(Path("a"), absl::Cord("12345")), absl::OkStatus());
  EXPECT_EQ(ReadFile(Path("a"), 4).status(),
            Refused(Path("a").string(), " is longer than the limit of 4 bytes"));
  EXPECT_EQ(ReadFile(Path("b"), 9).status(),
            Refused("cannot read ", Path("b").string(), ": No such file or directory"));
  EXPECT_EQ(ReadFile(Path("."), 9).status().code(), kRefused);
}

TEST_F(FilesTest, AFailedWriteLeavesNothingBehind) {
  fs::create_directory(Path("folder"));
  EXPECT_EQ(ReplaceFile(Path("folder"), absl::Cord("x")).code(), kFailed);
  EXPECT_EQ(ReplaceFile(Path("missing/a"), absl::Cord("x")).code(), kFailed);
  EXPECT_EQ(Entries(), 1);
}

TEST_F(FilesTest, WritesIntoAPipeInsteadOfReplacingIt) {
  ASSERT_EQ(mkfifo(Path("pipe").c_str(), 0600), 0);
  const int reader = open(Path("pipe").c_str(), O_RDONLY | O_NONBLOCK);
  ASSERT_GE(reader, 0);
  EXPECT_EQ(ReplaceFile(Path("pipe"), absl::Cord("abc")), absl::OkStatus());
  std::string bytes(3, '\0');
  EXPECT_EQ(read(reader, bytes.data(), bytes.size()), 3);
  EXPECT_EQ(bytes, "abc");
  EXPECT_TRUE(fs::is_fifo(Path("pipe")));
  close(reader);
}

TEST_F(FilesTest, ReplacesTheFileThatALinkNames) {
  ASSERT_EQ(ReplaceFile(Path("target"), absl::Cord("old")), absl::OkStatus());
  fs::create_symlink("target", Path("link"));
  ASSERT_EQ(ReplaceFile(Path("link"), absl::Cord("new")), absl::OkStatus());
  EXPECT_TRUE(fs::is_symlink(Path("link")));
  EXPECT_EQ(ReadFile(Path("target"), 9).value(), "new");
}

TEST_F(FilesTest, RacingWritersLeaveOneWholeFile) {
  constexpr int kBytes = 100'000;
  std::vector<std::jthread> writers;
  for (const char letter : {'a', 'b', 'c', 'd'}) {
    writers.emplace_back([this, letter] {
      for (int i = 0; i < 10; ++i) {
        ASSERT_EQ(ReplaceFile(Path("a"), absl::Cord(std::string(kBytes, letter))),
                  absl::OkStatus());
        const std::string bytes = ReadFile(Path("a"), kBytes).value();
        ASSERT_TRUE(bytes == std::string(kBytes, bytes[0]));
      }
    });
  }
  writers.clear();
  EXPECT_EQ(Entries(), 1);
}

}  // namespace
}  // namespace tributary
