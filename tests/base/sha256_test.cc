#include "base/sha256.h"

#include <string>

#include "gtest/gtest.h"

namespace tributary {
namespace {

TEST(Sha256Test, GivesThePublishedDigests) {
  EXPECT_EQ(Sha256({}), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  EXPECT_EQ(Sha256(absl::Cord("abc")),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Sha256Test, ReadsEveryChunk) {
  absl::Cord million;
  for (int i = 0; i < 1000; ++i) million.Append(absl::Cord(std::string(1000, 'a')));
  ASSERT_FALSE(million.TryFlat().has_value());
  EXPECT_EQ(Sha256(million), "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

}  // namespace
}  // namespace tributary
