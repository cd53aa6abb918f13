#include "secure/sharing/ring/wide.h"

#include "base/random.h"
#include "gtest/gtest.h"
#include "secure/sharing/ring/wide_matmul.h"
#include "tensor/core_functions.h"

// Tensors of 128-bit integers against the compiler's own arithmetic.
namespace tributary::secret {
namespace {

// A quarter of the halves are all ones, so that every carry happens.
Ring Numbers(const Dims& dims, uint64_t seed) {
  RandomStream random(seed);
  const auto half = [&] { return random.Below(4) == 0 ? UINT64_MAX : random.Bits(); };
  return Generate(dims, [&](int64_t) {
    const Uint128 high = half();
    return high << 64 | half();
  });
}

bool Same(const Ring& a, const Ring& b) {
  return Identical(Low(a), Low(b)) && Identical(High(a), High(b));
}

TEST(WideTest, MatricesMultiplyOnEveryPath) {
  for (const auto& [m, k, n] :
       {std::tuple{1, 300, 1}, {2, 7, 40}, {5, 129, 17}, {9, 300, 150}, {4, 0, 4}}) {
    for (const int form : {0, 1, 2, 3, 4, 7}) {
      const bool flips_a = (form & 1) != 0, flips_b = (form & 2) != 0, is_portable = form >= 4;
      const Ring a = Numbers({2, m, k}, 1), b = Numbers({2, k, n}, 2);
      const Ring wanted = Generate({2, m, n}, [&](int64_t i) {
        const Elements x(a), y(b);
        Uint128 sum = 0;
        for (int64_t l = 0; l < k; ++l)
          sum += x[i / n * k + l] * y[(i / (m * n) * k + l) * n + i % n];
        return sum;
      });
      const Ring found =
          MultiplyMatrices(flips_a ? MatrixTranspose(a) : a, flips_a,
                           flips_b ? MatrixTranspose(b) : b, flips_b, {2, m, n}, is_portable);
      EXPECT_TRUE(Same(found, wanted)) << m << " " << k << " " << n << " " << form;
    }
  }
}

TEST(WideTest, SumsAndProductsCarryAndBroadcast) {
  const Ring a = Numbers({50, 3}, 3), b = Numbers({3}, 4);
  const Elements x(a), y(b);
  EXPECT_TRUE(Same(a * b - a + -3 * b, Generate({50, 3}, [&](int64_t i) {
                     return x[i] * y[i % 3] - x[i] - 3 * y[i % 3];
                   })));
  EXPECT_TRUE(Same(Sum(a, 0), Generate({3}, [&](int64_t column) {
                     Uint128 sum = 0;
                     for (int64_t row = 0; row < 50; ++row) sum += x[3 * row + column];
                     return sum;
                   })));
}

}  // namespace
}  // namespace tributary::secret
