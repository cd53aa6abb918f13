#include "base/tiles.h"

#include <array>
#include <atomic>
#include <stdexcept>
#include <string>
#include <thread>

#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "base/thread_pool.h"
#include "gtest/gtest.h"

namespace tributary {
namespace {

TEST(TilesTest, EachTileRunsOnceWhileSeveralTasksPostTheirs) {
  ThreadPool pool(7);
  for (int task = 0; task < 3; ++task) {
    pool.Schedule([] {
      for (int turn = 0; turn < 2000; ++turn) {
        std::array<std::atomic<int>, kMaxTiles> runs{};
        const int count = turn % (kMaxTiles + 1);
        ForEachTile(count, [&](int tile) { ForEachTile(2, [&](int) { ++runs[tile]; }); });
        for (int tile = 0; tile < kMaxTiles; ++tile) ASSERT_EQ(runs[tile], tile < count ? 2 : 0);
      }
    });
  }
}

TEST(TilesTest, AnIdleThreadTakesATile) {
  ThreadPool pool(2);
  const ThreadPool::Guest guest(&pool);
  EXPECT_EQ(ThreadsForTiles(), 2);
  std::array<absl::Notification, 2> started;
  ForEachTile(2, [&](int tile) {
    started[tile].Notify();
    EXPECT_TRUE(started[1 - tile].WaitForNotificationWithTimeout(absl::Seconds(60)));
  });
}

TEST(TilesTest, TilesShareTheThreadsThatAreLeftOver) {
  ThreadPool pool(4);
  const ThreadPool::Guest guest(&pool);
  ForEachTile(3, [](int) { EXPECT_EQ(ThreadsForTiles(), 1); });
  ForEachTile(2, [](int) {
    EXPECT_EQ(ThreadsForTiles(), 2);
    ForEachTile(2, [](int) { EXPECT_EQ(ThreadsForTiles(), 1); });
  });
  EXPECT_EQ(ThreadsForTiles(), 4);
}

TEST(TilesTest, NoThreadHelpsWithoutAFreeCore) {
  CoreTurns cores(1);
  ThreadPool pool(4, &cores);
  const ThreadPool::Guest guest(&pool);
  const CoreTurns::Turn turn(&cores);
  ForEachTile(8, [own = std::this_thread::get_id()](int) {
    absl::SleepFor(absl::Milliseconds(2));
    EXPECT_EQ(std::this_thread::get_id(), own);
  });
}

TEST(TilesTest, TheFirstFailureIsRethrown) {
  ThreadPool pool(4);
  const ThreadPool::Guest guest(&pool);
  for (int turn = 0; turn < 200; ++turn) {
    std::string failure;
    try {
      ForEachTile(16, [](int tile) {
        if (tile >= 3) throw std::runtime_error(std::to_string(tile));
      });
    } catch (const std::runtime_error& error) {
      failure = error.what();
    }
    ASSERT_EQ(failure, "3");
  }
}

}  // namespace
}  // namespace tributary
