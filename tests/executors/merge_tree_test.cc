#include "executors/merge_tree.h"

#include <bit>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tributary {
namespace {

using Tree = MergeTree<std::string>;

std::string Bracket(const std::string& left, const std::string& right, int64_t /*first*/) {
  return absl::StrCat("(", left, " ", right, ")");
}

// The tree by its definition: the left half is the largest power of two that leaves a right one.
std::string Expected(int begin, int end, const std::vector<bool>& is_present) {
  if (end - begin == 1) return is_present[begin] ? absl::StrCat(begin) : "";
  const int middle = begin + static_cast<int>(std::bit_floor(end - begin - 1U));
  const std::string left = Expected(begin, middle, is_present);
  const std::string right = Expected(middle, end, is_present);
  return left.empty() || right.empty() ? left + right : Bracket(left, right, middle);
}

TEST(MergeTree, TheResultDoesNotDependOnWhoMergedWhat) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test repeats.
  for (int trial = 0; trial < 2000; ++trial) {
    const int total = 1 + static_cast<int>(random() % 70);
    std::vector<bool> is_present(total, true);
    Tree server;
    for (int first = 0, count = 0; first < total; first += count) {
      count = 1 + static_cast<int>(random() % (total - first));
      if (first > 0 && random() % 4 == 0) {
        std::fill_n(is_present.begin() + first, count, false);
        continue;
      }
      Tree worker(first);
      for (int i = first; i < first + count; ++i) worker.Add({i, i, absl::StrCat(i)}, Bracket);
      if (first + count == total) worker.End(Bracket);
      const std::vector<Tree::Node> nodes = worker.Take();
      ASSERT_LE(nodes.size(), 2 * std::bit_width(static_cast<unsigned>(count)));
      for (const Tree::Node& node : nodes) server.Add(node, Bracket);
    }
    server.End(Bracket);
    const std::vector<Tree::Node> nodes = server.Take();
    ASSERT_EQ(nodes.size(), 1);
    ASSERT_EQ(nodes[0].value, Expected(0, total, is_present));
  }
}

TEST(MergeTree, ARangeLeavesFewNodes) {
  using testing::ElementsAre;
  EXPECT_THAT(NodeSizes(16, 16, 32), ElementsAre(16));
  EXPECT_THAT(NodeSizes(16, 7, 23), ElementsAre(7));
  EXPECT_THAT(NodeSizes(11, 11, 32), ElementsAre(1, 4, 4, 2));
}

}  // namespace
}  // namespace tributary
