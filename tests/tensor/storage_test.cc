#include <algorithm>
#include <span>
#include <thread>
#include <vector>

#include "tensor/storage/block_cache.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/calling.h"

namespace tributary {
namespace {

// A new thread starts with an empty cache, whatever earlier tests freed.
void OnNewThread(const std::function<void()>& function) { std::thread(function).join(); }

TEST(BlockCacheTest, ReusesAFreedBlockForANearbySize) {
  if (!kReusesBlocks) GTEST_SKIP();
  OnNewThread([] {
    for (const size_t bytes : {1, 64, 1000, 1 << 20, 16 << 20}) {
      void* const block = AllocateBlock(bytes);
      FreeBlock(block, bytes);
      void* const again = AllocateBlock(bytes - 1);
      EXPECT_EQ(again, block) << bytes;
      FreeBlock(again, bytes - 1);
    }
  });
}

TEST(BlockCacheTest, LiveBlocksAreAlignedAndNeverOverlap) {
  OnNewThread([] {
    // The second round takes each block from one that the first asked for with another size.
    for (const size_t first : {0, 3}) {
      std::vector<std::span<char>> blocks;
      for (size_t bytes = first; bytes < 3000; bytes += 7) {
        blocks.emplace_back(static_cast<char*>(AllocateBlock(bytes)), bytes);
        std::ranges::fill(blocks.back(), static_cast<char>(bytes));
      }
      for (const std::span<char> block : blocks) {
        EXPECT_EQ(reinterpret_cast<uintptr_t>(block.data()) % kBlockAlignment, 0);
        EXPECT_EQ(std::ranges::count(block, static_cast<char>(block.size())), block.size());
        FreeBlock(block.data(), block.size());
      }
    }
  });
}

TEST(BlockCacheTest, ABlockJoinsTheCacheOfTheThreadThatFreesIt) {
  if (!kReusesBlocks) GTEST_SKIP();
  void* const block = AllocateBlock(500);
  OnNewThread([block] {
    FreeBlock(block, 500);
    void* const again = AllocateBlock(500);
    EXPECT_EQ(again, block);
    FreeBlock(again, 500);
  });
}

TEST(TensorTest, AViewKeepsItsMemoryAliveAndShared) {
  for (const DType dtype : kAllDTypes) {
    Tensor x = Counting(dtype, {3, 2});
    EXPECT_TRUE(x.IsUnique());
    const Tensor last = x.Rows(1, 3).Rows(1, 2).View({dtype, {2}});
    EXPECT_FALSE(x.IsUnique());
    x = Tensor();
    x = Digits(dtype, {3, 2}, 1);
    EXPECT_TRUE(last.IsUnique());
    EXPECT_TRUE(Same(last, Vector(dtype, {4, 5})));
  }
}

TEST(TensorTest, IdenticalComparesSpecsAndBits) {
  EXPECT_TRUE(Identical(kNan, kNan));
  EXPECT_FALSE(Identical(0.0, -0.0));
  EXPECT_FALSE(Identical(1.0, Tensor::Scalar(1.0)));
  EXPECT_FALSE(Identical(Counting(kU8, {2, 1}), Counting(kU8, {2})));
  EXPECT_FALSE(Identical(Vector(DType::kString, {1}), Vector(DType::kString, {2})));
}

TEST(SpecTest, PrintsAsProgramsWriteIt) {
  EXPECT_EQ((TensorSpec{kF32, {kUnknown, 3}}).ToString(), "float32[?,3]");
  EXPECT_EQ((TensorSpec{.dtype = kI64, .secret = true}).ToString(), "secret(int64)");
  for (const DType dtype : kAllDTypes) EXPECT_EQ(DTypeNamed(Name(dtype)), dtype);
  EXPECT_EQ(DTypeNamed("float8"), std::nullopt);
}

TEST(SpecTest, JoinsToTheNarrowestSpecThatHoldsBoth) {
  const TensorSpec python_int{kI64, {}, true};
  const TensorSpec python_float{kF64, {}, true};
  EXPECT_EQ(Join({kF32, {2, 3}}, {kF32, {4, 3}}), (TensorSpec{kF32, {kUnknown, 3}}));
  EXPECT_EQ(Join(python_int, python_float), python_float);
  EXPECT_EQ(Join(python_float, {kF32}), TensorSpec{kF32});
  EXPECT_EQ(Join(python_float, {kI32}), std::nullopt);
  EXPECT_EQ(Join({kF32}, {kF64}), std::nullopt);
  EXPECT_EQ(Join({kF32}, {kF32, {1}}), std::nullopt);
  EXPECT_TRUE(IsAssignable({kI64}, python_int));
  EXPECT_FALSE(IsAssignable(python_int, {kI64}));
  EXPECT_FALSE(IsAssignable({kF32, {2}}, {kF32, {kUnknown}}));
}

TEST(SpecTest, BroadcastsUnknownDimensions) {
  EXPECT_EQ(Broadcast({kUnknown, kUnknown, 1}, {1, 3, kUnknown}), (Dims{kUnknown, 3, kUnknown}));
}

TEST(SpecTest, LimitsHoldEvenForAnEmptyArray) {
  EXPECT_ERROR("no error", CheckValid({kF32, {1 << 20, kUnknown, 1 << 20}}));
  EXPECT_ERROR("limit", CheckValid({kF32, {0, kInt64Max, kInt64Max}}));
  EXPECT_ERROR("shape", CheckValid({kF32, {-2}}));
  EXPECT_ERROR("type", CheckValid({kF64, {1}, true}));
}

}  // namespace
}  // namespace tributary
