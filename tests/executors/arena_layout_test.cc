#include "executors/plan/arena_layout.h"

#include <map>
#include <random>

#include "gtest/gtest.h"

namespace tributary::plan {
namespace {

TEST(ArenaLayoutTest, NeighbouringGapsHoldALargerValue) {
  ArenaLayout arena;
  const size_t first = arena.Take(64);
  const size_t second = arena.Take(128);
  const size_t third = arena.Take(64);
  arena.Take(64);
  arena.Return(first, 64);
  arena.Return(third, 64);
  arena.Return(second, 128);
  EXPECT_EQ(arena.Take(256), first);
  EXPECT_EQ(arena.size(), 320);
}

TEST(ArenaLayoutTest, AGapAtTheEndGrows) {
  ArenaLayout arena;
  arena.Take(64);
  arena.Return(arena.Take(64), 64);
  EXPECT_EQ(arena.Take(256), 64);
  EXPECT_EQ(arena.size(), 320);
}

TEST(ArenaLayoutTest, LivePlacesNeverOverlap) {
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  ArenaLayout arena;
  std::map<size_t, size_t> live;
  for (int i = 0; i < 3000; ++i) {
    if (!live.empty() && random() % 2 == 0) {
      const auto place = std::next(live.begin(), static_cast<int>(random() % live.size()));
      arena.Return(place->first, place->second);
      live.erase(place);
      continue;
    }
    const size_t bytes = 64 * (1 + random() % 20);
    ASSERT_TRUE(live.emplace(arena.Take(bytes), bytes).second);
    size_t end = 0;
    for (const auto& [offset, size] : live) ASSERT_LE(std::exchange(end, offset + size), offset);
    ASSERT_LE(end, arena.size());
  }
}

}  // namespace
}  // namespace tributary::plan
