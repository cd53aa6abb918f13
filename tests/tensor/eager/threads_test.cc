#include <barrier>
#include <future>
#include <thread>

#include "base/thread_pool.h"
#include "gmock/gmock.h"
#include "tensor/autograd.h"
#include "tensor/core_functions.h"
#include "tensor/diagnostics.h"
#include "tensor/draws.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/eager/kinds.h"

namespace tributary {
namespace {

template <typename Function>
auto OnPool(ThreadPool& pool, Function function) {
  std::packaged_task<decltype(function())()> task(std::move(function));
  auto result = task.get_future();
  pool.Schedule(std::move(task));
  return result.get();
}

TEST(Threads, TwoAtOnceHaveStatesAndModesOfTheirOwn) {
  std::barrier both(2);
  const Tensor x = Vector(kF32, {1});
  std::jthread other([&] {
    const DisableKinds kinds;
    const NoGrad no_grad;
    Spy spy;
    const ModeGuard guard(spy);
    both.arrive_and_wait();
    Exp(x);
    EXPECT_EQ(CurrentOverrides(), Overrides::kKindsDisabled);
    both.arrive_and_wait();
    EXPECT_EQ(spy.names(), Names{"exp"});
  });
  Spy spy;
  const ModeGuard guard(spy);
  both.arrive_and_wait();
  Log(x);
  EXPECT_EQ(CurrentOverrides(), Overrides::kEnabled);
  EXPECT_TRUE(IsRecording());
  both.arrive_and_wait();
  EXPECT_EQ(spy.names(), Names{"log"});
}

TEST(Threads, ATaskCarriesTheStateOfItsCallerAndLeavesNoneBehind) {
  ThreadPool pool(1);
  const auto state = [] { return std::tuple(CurrentOverrides(), IsRecording(), HasMode()); };
  {
    const DisableKinds kinds;
    const NoGrad no_grad;
    const ModeGuard guard(std::make_shared<Spy>());
    EXPECT_EQ(OnPool(pool, state), std::tuple(Overrides::kKindsDisabled, false, true));
  }
  EXPECT_EQ(OnPool(pool, state), std::tuple(Overrides::kEnabled, true, false));
  Spy stays;
  const ModeGuard guard(stays);
  EXPECT_EQ(OnPool(pool, state), std::tuple(Overrides::kEnabled, true, false));
}

TEST(Threads, CarriedModesKeepTheirOrderAndOutliveTheirGuards) {
  const auto outer = std::make_shared<Spy>();
  const auto inner = std::make_shared<Spy>(true);
  std::promise<void> guards_ended;
  {
    ThreadPool pool(1);
    {
      const ModeGuard outer_guard(outer);
      const ModeGuard inner_guard(inner);
      pool.Schedule([ended = guards_ended.get_future()] {
        ended.wait();
        Square(3);
      });
    }
    guards_ended.set_value();
  }
  EXPECT_EQ(inner->names(), Names{"square"});
  EXPECT_EQ(outer->names(), (Names{"square", "multiply"}));
}

TEST(Threads, TwoBackwardPassesAtOnceAddToOneLeaf) {
  constexpr int kPasses = 2000;
  const Tensor w = Vector(kF64, {1, 2}).set_requires_grad();
  const Tensor shared = w * 3;
  const auto work = [&] {
    for (int i = 0; i < kPasses; ++i) Sum(shared * w).Backward({.keep_graph = true});
  };
  {
    const std::jthread other(work);
    work();
  }
  EXPECT_TRUE(Same(w.grad(), Vector(kF64, {12 * kPasses, 24 * kPasses})));
}

TEST(Draws, ASeedRepeatsThemAndEachDiffers) {
  const auto draw = [](int seed) {
    const SeedGuard guard(seed);
    return Tensors{random::Normal({4}), random::Normal({4})};
  };
  EXPECT_TRUE(std::ranges::equal(draw(1), draw(1), Identical));
  EXPECT_FALSE(Identical(draw(1)[0], draw(1)[1]));
  EXPECT_FALSE(Identical(draw(1)[0], draw(2)[0]));
  EXPECT_FALSE(Identical(random::Normal({4}), random::Normal({4})));
}

}  // namespace
}  // namespace tributary
