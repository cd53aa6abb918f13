#include <cmath>

#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/op_table.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/calling.h"

namespace tributary {
namespace {

Tensors Factors(const char* name, const std::vector<Argument>& arguments) {
  return CallForAll(*OpTable::Get().Find(name), arguments);
}

void ExpectNear(const Tensor& actual, const Tensor& expected, double scale = 1) {
  ASSERT_EQ(actual.dims(), expected.dims());
  const std::vector<double> a = Values(actual), b = Values(expected);
  for (size_t i = 0; i < a.size(); ++i)
    ASSERT_NEAR(a[i] / scale, b[i] / scale, 1e-11) << "element " << i;
}

void ExpectOrthonormalColumns(const Tensor& q) {
  ExpectNear(Matmul(MatrixTranspose(q), q), Eye(Dim(q, 1), {}, 0, kF64));
}

// With the size of their elements. Some have too low a rank, or squares that are not floats.
std::vector<std::pair<Tensor, double>> AwkwardMatrices(int64_t rows, int64_t columns) {
  const Tensor noise = Noise(kF64, {rows, columns}, 1);
  return {{noise, 1},
          {noise * 1e200, 1e200},
          {noise * 1e-200, 1e-200},
          {noise * 0, 1},
          {noise * 0 + 1, 1},
          {Matmul(Noise(kF64, {rows, 2}, 2), Noise(kF64, {2, columns}, 3)), 1}};
}

constexpr std::pair<int64_t, int64_t> kShapes[] = {{1, 1}, {5, 5}, {37, 11},
                                                   {4, 9}, {3, 0}, {0, 0}};

TEST(DecompositionTest, QrAndSvdMultiplyBackAndAreOrthonormal) {
  for (const auto& [rows, columns] : kShapes) {
    for (const auto& [x, scale] : AwkwardMatrices(rows, columns)) {
      SCOPED_TRACE(testing::Message() << rows << " by " << columns << " at " << scale);
      const Tensors qr = Factors("linalg.qr", {x, std::string("complete")});
      ExpectOrthonormalColumns(qr[0]);
      ExpectNear(Matmul(qr[0], Triu(qr[1], 0)), x, scale);
      const Tensors svd = Factors("linalg.svd", {x, false});
      ExpectOrthonormalColumns(svd[0]);
      ExpectOrthonormalColumns(MatrixTranspose(svd[2]));
      ExpectNear(Matmul(svd[0] * svd[1], svd[2]), x, scale);
      EXPECT_TRUE(std::ranges::is_sorted(Values(svd[1]), std::greater()));
    }
  }
}

TEST(DecompositionTest, EigenvectorsAreOrthonormalEvenWhereEigenvaluesRepeat) {
  for (const int64_t size : {0, 1, 2, 23}) {
    for (const auto& [x, scale] : AwkwardMatrices(size, size)) {
      const Tensor symmetric = x + MatrixTranspose(x);
      const Tensors eigen = Factors("linalg.eigh", {symmetric});
      ExpectOrthonormalColumns(eigen[1]);
      ExpectNear(Matmul(symmetric, eigen[1]), eigen[1] * eigen[0], scale);
      EXPECT_TRUE(std::ranges::is_sorted(Values(eigen[0])));
    }
  }
}

TEST(DecompositionTest, SolvingPivotsAndKeepsTheDType) {
  const Tensor swap = Array(kF32, {2, 2}, {0, 2, 4, 0});
  EXPECT_TRUE(Same(Eval("linalg.solve", {swap, Vector(kF32, {2, 2})}), Vector(kF32, {0.5, 1})));
  EXPECT_TRUE(Same(Eval("linalg.det", {swap}), Array(kF32, {}, {-8})));
  EXPECT_TRUE(Same(Eval("linalg.det", {Counting(kF32, {0, 0})}), Array(kF32, {}, {1})));
}

TEST(DecompositionTest, ASingularMatrixFailsWhereItHasNoAnswer) {
  const Tensor singular = Array(kF64, {2, 2}, {1, 2, 2, 4});
  EXPECT_ERROR("value", linalg::Inv(singular));
  EXPECT_ERROR("value", Eval("linalg.cholesky", {singular}));
  EXPECT_ERROR("shape", linalg::Inv(Counting(kF64, {2, 3})));
  const Tensors parts = Factors("linalg.slogdet", {singular});
  EXPECT_EQ(parts[0].As<double>(), 0);
  EXPECT_EQ(parts[1].As<double>(), -kInf);
}

TEST(DecompositionTest, TwoEqualRowsAreSingularAtAnySize) {
  for (const int64_t size : {3, 23, 70}) {
    const Tensor others = Noise(kF64, {size - 1, size}, 1);
    const Tensor x = Concat({others, Narrow(others, 0, 0, 1)});
    EXPECT_ERROR("value", linalg::Inv(x));
    EXPECT_EQ(linalg::Det(x).As<double>(), 0) << size;
  }
}

TEST(DecompositionTest, TheLargestElementOfEachVectorIsPositive) {
  const Tensor x = Noise(kF64, {7, 7}, 1);
  const Tensor eigenvectors = Factors("linalg.eigh", {x})[1];
  const Tensor right_singular_vectors = MatrixTranspose(Factors("linalg.svd", {x, false})[2]);
  for (const Tensor& vectors : {eigenvectors, right_singular_vectors})
    EXPECT_TRUE(Same(Max(vectors, 0), Max(Abs(vectors), 0)));
}

TEST(DecompositionTest, NanGivesNan) {
  const Tensor x = Array(kF64, {2, 2}, {1, kNan, kNan, 4});
  for (const char* const name :
       {"linalg.inv", "linalg.det", "linalg.cholesky", "linalg.eigvalsh", "linalg.svdvals"}) {
    EXPECT_TRUE(std::isnan(Values(Eval(name, {x})).back())) << name;
  }
}

}  // namespace
}  // namespace tributary
