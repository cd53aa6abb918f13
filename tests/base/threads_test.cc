#include <atomic>
#include <latch>
#include <memory>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "absl/synchronization/notification.h"
#include "base/error.h"
#include "base/ordered_fold.h"
#include "base/thread_pool.h"
#include "gtest/gtest.h"

namespace tributary {
namespace {

std::vector<int64_t> UpTo(int64_t count) {
  std::vector<int64_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

TEST(ThreadPoolTest, StartsTasksInOrderAndFinishesThemBeforeItEnds) {
  std::vector<int64_t> order;
  {
    ThreadPool pool(1);
    for (int i = 0; i < 100; ++i) pool.Schedule([&order, i] { order.push_back(i); });
  }
  EXPECT_EQ(order, UpTo(100));
}

TEST(ThreadPoolTest, FinishesTasksThatItsTasksSchedule) {
  std::atomic<int> done = 0;
  {
    ThreadPool pool(2);
    for (int i = 0; i < 50; ++i) pool.Schedule([&] { pool.Schedule([&] { ++done; }); });
  }
  EXPECT_EQ(done, 50);
}

TEST(ThreadPoolTest, TriesOnlyWhatCanStartAtOnce) {
  std::latch started(3);
  absl::Notification release;
  ThreadPool pool(3);
  for (int i = 0; i < pool.size(); ++i) {
    EXPECT_TRUE(pool.HasIdleThread());
    EXPECT_TRUE(pool.TrySchedule([&] {
      started.count_down();
      release.WaitForNotification();
    }));
  }
  started.wait();
  EXPECT_FALSE(pool.HasIdleThread());
  EXPECT_FALSE(pool.TrySchedule([] { ADD_FAILURE() << "a refused task ran"; }));
  release.Notify();
}

TEST(ThreadPoolTest, AllowedCoresAreAmongTheMachines) {
  EXPECT_GE(AllowedCores(), 1);
  EXPECT_LE(AllowedCores(), std::thread::hardware_concurrency());
}

TEST(OrderedFoldTest, ConsumesEachItemInOrderOnAnyNumberOfThreads) {
  for (const int threads : {0, 1, 2, 7}) {
    ThreadPool pool(threads);
    for (const int64_t count : {0, 1, 2, 3, 17, 2000}) {
      std::vector<int64_t> seen;
      OrderedFold(
          pool, count, [](int64_t i) { return std::make_unique<int64_t>(i); },
          [&](int64_t i, std::unique_ptr<int64_t> item) { seen.push_back(i == *item ? i : -1); });
      EXPECT_EQ(seen, UpTo(count)) << threads << " threads";
    }
  }
}

TEST(OrderedFoldTest, RoundsASumAsALoopDoes) {
  const auto term = [](int64_t i) {
    return (i % 2 == 0 ? 1e4F : -1e4F) / static_cast<float>(i + 1);
  };
  float expected = 0;
  for (int i = 0; i < 5000; ++i) expected += term(i);
  for (const int threads : {0, 1, 4}) {
    ThreadPool pool(threads);
    float sum = 0;
    OrderedFold(pool, 5000, term, [&](int64_t, float item) { sum += item; });
    EXPECT_EQ(sum, expected);
  }
}

TEST(OrderedFoldTest, RunsAheadOfASlowItemByTwoItemsAThread) {
  constexpr int kThreads = 3;
  constexpr int kWindow = 2 * kThreads;
  std::latch overtaken(kWindow - 1);
  std::atomic<int64_t> consumed = 0;
  ThreadPool pool(kThreads);
  OrderedFold(
      pool, 500,
      [&](int64_t i) {
        EXPECT_LT(i - consumed, kWindow);
        if (i == 0) overtaken.wait();
        if (i > 0 && i < kWindow) overtaken.count_down();
        return i;
      },
      [&](int64_t i, int64_t) { EXPECT_EQ(consumed++, i); });
  EXPECT_EQ(consumed, 500);
}

TEST(OrderedFoldTest, RethrowsTheLowestFailureEvenIfItComesLast) {
  absl::Notification higher_failed;
  std::vector<int64_t> seen;
  ThreadPool pool(3);
  const absl::Status status = Catch(kFailed, [&] {
    OrderedFold(
        pool, 100,
        [&](int64_t i) {
          if (i == 1) higher_failed.WaitForNotification();
          if (i == 3) higher_failed.Notify();
          if (i % 2 == 1) throw Error("item", i);
          return i;
        },
        [&](int64_t i, int64_t) { seen.push_back(i); });
  });
  EXPECT_EQ(status.message(), "error[item]: 1");
  EXPECT_EQ(seen, UpTo(1));
}

TEST(OrderedFoldTest, StopsWhenTheConsumerThrows) {
  for (const int threads : {0, 3}) {
    ThreadPool pool(threads);
    std::atomic<int> produced = 0;
    const absl::Status status = Catch(kFailed, [&] {
      OrderedFold(
          pool, 1000, [&](int64_t) { return ++produced; },
          [](int64_t i, int) {
            if (i >= 10) throw Error("consumer", i);
          });
    });
    EXPECT_EQ(status.message(), "error[consumer]: 10");
    EXPECT_LE(produced, 11 + 2 * threads);
  }
}

int64_t CountLeaves(ThreadPool& pool, int depth) {
  if (depth == 0) return 1;
  int64_t leaves = 0;
  OrderedFold(
      pool, 6, [&](int64_t) { return CountLeaves(pool, depth - 1); },
      [&](int64_t, int64_t below) { leaves += below; });
  return leaves;
}

TEST(OrderedFoldTest, NestsOnThePoolsOwnThreads) {
  for (const int threads : {1, 2, 5}) {
    std::atomic<int64_t> leaves = 0;
    std::latch done(3);
    ThreadPool pool(threads);
    for (int i = 0; i < 3; ++i) {
      pool.Schedule([&] {
        leaves += CountLeaves(pool, 4);
        done.count_down();
      });
    }
    done.wait();
    EXPECT_EQ(leaves, 3 * 6 * 6 * 6 * 6);
  }
}

}  // namespace
}  // namespace tributary
