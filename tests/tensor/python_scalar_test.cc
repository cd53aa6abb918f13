#include <vector>

#include "tensor/core_functions.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/calling.h"

namespace tributary {
namespace {

struct Case {
  const char* op;
  std::vector<Argument> operands;
  Tensor expected;
};

// The expected values are CPython's.
TEST(PythonScalarTest, ArithmeticIsPythons) {
  const Tensor yes = Tensor::Bool(true);
  const Case cases[] = {
      {"add", {kInt64Max - 1, 1}, kInt64Max},
      {"add", {0.1, 0.2}, 0.30000000000000004},
      {"add", {yes, yes}, 2},
      {"subtract", {-1, kInt64Max}, kInt64Min},
      {"multiply", {3, 0.5}, 1.5},
      {"multiply", {1e308, 10}, kInf},
      {"negative", {yes}, -1},
      {"negative", {0.0}, -0.0},
      {"abs", {-0.0}, 0.0},
      {"abs", {-kInt64Max}, kInt64Max},
      {"divide", {1, 3}, 0.3333333333333333},
      {"divide", {0, -5}, -0.0},
      {"floor_divide", {-7, 2}, -4},
      {"floor_divide", {7, -1}, -7},
      {"floor_divide", {7.5, -1}, -8.0},
      {"floor_divide", {1, 0.1}, 9.0},
      {"floor_divide", {-1.0, kInf}, -1.0},
      {"floor_divide", {1e16, 3.0}, 3333333333333333.0},
      {"remainder", {-7, 2}, 1},
      {"remainder", {7, -2}, -1},
      {"remainder", {kInt64Min, -1}, 0},
      {"remainder", {4.0, -2}, -0.0},
      {"remainder", {-1.0, kInf}, kInf},
      {"pow", {0, 0}, 1},
      {"pow", {-2, 63}, kInt64Min},
      {"pow", {-1, kInt64Max}, -1},
      {"pow", {3, 39}, int64_t{4052555153018976267}},
      {"pow", {2, -1}, 0.5},
      {"pow", {-2.0, 3}, -8.0},
      {"pow", {0.0, -kInf}, kInf},
      {"pow", {1e-200, 2}, 0.0},
      {"bitwise_left_shift", {-1, 63}, kInt64Min},
      {"bitwise_left_shift", {0, 1000}, 0},
      {"bitwise_right_shift", {-5, 1000}, -1},
      {"bitwise_and", {yes, yes}, yes},
      {"bitwise_or", {yes, 2}, 3},
      {"bitwise_invert", {5}, -6},
      {"less", {kInt64Max - 1, kInt64Max}, yes},
      {"equal", {1, 1.0}, yes},
  };
  for (const Case& c : cases) {
    EXPECT_TRUE(Same(Eval(c.op, c.operands), c.expected)) << c.op << ", case " << &c - cases;
  }
}

TEST(PythonScalarTest, FailsOnOverflowAndDivisionByZero) {
  const Case cases[] = {{"add", {kInt64Max, 1}},
                        {"subtract", {kInt64Min, 1}},
                        {"multiply", {int64_t{1} << 32, int64_t{1} << 31}},
                        {"negative", {kInt64Min}},
                        {"abs", {kInt64Min}},
                        {"divide", {1, 0}},
                        {"divide", {0.0, -0.0}},
                        {"floor_divide", {1, 0}},
                        {"floor_divide", {1.0, 0}},
                        {"floor_divide", {kInt64Min, -1}},
                        {"remainder", {1, 0}},
                        {"remainder", {1.0, 0.0}},
                        {"pow", {2, 63}},
                        {"pow", {0, -1}},
                        {"pow", {-8, 0.5}},
                        {"pow", {1e200, 2}},
                        {"bitwise_left_shift", {1, 63}},
                        {"bitwise_left_shift", {1, 1000}},
                        {"bitwise_right_shift", {1, -1}}};
  for (const Case& c : cases) {
    EXPECT_ERROR("arithmetic", Eval(c.op, c.operands)) << c.op << ", case " << &c - cases;
  }
}

TEST(PythonScalarTest, ArraysOfRankZeroAreNotChecked) {
  EXPECT_TRUE(Same(Strong(kInt64Max) + 1, Strong(kInt64Min)));
  EXPECT_TRUE(Same(1 / Strong(0.0), Strong(kInf)));
}

TEST(PythonScalarTest, RangeLengthCountsAsALoopDoes) {
  for (int stop = -7; stop <= 7; ++stop) {
    for (const int step : {-9, -3, -1, 1, 2, 9}) {
      int count = 0;
      for (int i = 1; step > 0 ? i < stop : i > stop; i += step) ++count;
      EXPECT_TRUE(Same(RangeLength(1, stop, step), count));
    }
  }
  EXPECT_ERROR("arithmetic", RangeLength(0, 3, 0));
}

}  // namespace
}  // namespace tributary
