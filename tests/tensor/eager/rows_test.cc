#include <limits>
#include <ostream>

#include "base/random.h"
#include "gmock/gmock.h"
#include "tensor/autograd.h"
#include "tensor/functions.h"
#include "tensor/ragged.h"
#include "tensor/subscript.h"
#include "tests/tensor/arrays.h"

// Each op on a ragged batch, and its gradients, against a loop that gives the same code one row at
// a time as a dense batch of one.
namespace tributary {
namespace {

constexpr int64_t kWidth = 4;

struct Batch {
  Tensor x;         // [rows, ragged, kWidth]
  Tensor y;         // The same.
  Tensor other;     // With other lengths, none zero.
  Tensor ids;       // [rows, ragged], below kWidth.
  Tensor matrices;  // [rows, kWidth, kWidth]
  Tensor weight;    // [kWidth, kWidth], for all rows.
};
using B = const Batch&;

struct Property {
  const char* name;
  Tensor (*op)(B);
  int64_t shortest = 0;
};

void PrintTo(const Property& property, std::ostream* out) { *out << property.name; }

Tensor Along(const Tensor& x, const Index& index) { return Subscript(x, {SliceIndex{}, index}); }

// An op that takes one batch of features, on a ragged one or on a dense batch of one row.
Tensor Tokens(const Tensor& x) { return x.layout() == "ragged" ? x : x[0]; }
Tensor Rows(const Tensor& x) { return x.layout() == "ragged" ? x : x.ExpandDims(0); }

// A dense batch has its channels before its length.
Tensor Channels(const Tensor& x) { return x.layout() == "ragged" ? x : x.MatrixTranspose(); }

constexpr auto kProperties = std::to_array<Property>({
    {"elementwise", [](B b) { return Where(b.x > b.y, Tanh(b.x) * b.y, nn::Gelu(b.y) / 3); }},
    {"cast", [](B b) { return b.x.AsType(kF32).AsType(kF64) + b.ids.ExpandDims(-1); }},
    {"broadcast_features", [](B b) { return b.x * b.weight[0] + b.weight[1].ExpandDims({0, 1}); }},
    {"broadcast_rows", [](B b) { return b.x * Along(b.matrices, SliceIndex{0, 1}); }},
    {"broadcast_ragged", [](B b) { return b.x * b.y.Sum(-1, true); }},
    {"like", [](B b) { return FullLike(b.x, 2) * b.x + Ones(ShapeOf(b.y), kF64); }},
    {"sum", [](B b) { return b.x.Sum(1); }},
    {"sum_inner", [](B b) { return b.x.Sum(2); }},
    {"sum_both", [](B b) { return b.x.Sum({1, 2}, true); }},
    {"prod", [](B b) { return Prod(nn::Relu(b.x + 0.8), 1); }},
    {"mean", [](B b) { return b.x.Mean(1); }, 1},
    {"mean_both", [](B b) { return b.x.Mean({1, -1}, true); }, 1},
    {"mean_inner", [](B b) { return b.x.Mean(-1); }},
    {"std", [](B b) { return Std(b.x, 1, 1); }, 2},
    {"max", [](B b) { return Round(b.x).Max(1) + b.x.Max(1); }, 1},
    {"max_of_ties", [](B b) { return b.x.Clip(-1, 0.2).Max(1); }, 1},
    {"min", [](B b) { return b.x.Min({1, 2}); }, 1},
    {"argmax", [](B b) { return ArgMax(Round(b.x), 1) + ArgMin(b.y, 1); }, 1},
    {"argmax_inner", [](B b) { return ArgMax(b.x, 2, true); }},
    {"any_all", [](B b) { return Any(b.x > 0.5, 1) & ~All(b.y > -0.5, 1); }},
    {"logsumexp", [](B b) { return LogSumExp(b.x, 1); }, 1},
    {"cumsum", [](B b) { return CumulativeSum(b.x, 1) + CumulativeSum(b.y, 2); }},
    {"cumprod", [](B b) { return CumulativeProd(b.x, 1); }},
    {"sort", [](B b) { return Sort(b.x, 1) + Sort(b.y, 2, true); }},
    {"argsort", [](B b) { return ArgSort(b.ids, 1, true); }},
    {"topk", [](B b) { return TopK(b.x, 2, 1)[0]; }, 2},
    {"softmax", [](B b) { return (b.x * 50).Softmax(1) + b.y.Softmax(); }},
    {"log_softmax", [](B b) { return nn::LogSoftmax(b.x, 1); }},
    {"matmul", [](B b) { return b.x.Matmul(b.weight); }},
    {"matmul_vector", [](B b) { return b.x.Matmul(b.weight[0]); }},
    {"matmul_own", [](B b) { return b.x.Matmul(b.matrices); }},
    {"matmul_inner", [](B b) { return b.x.ExpandDims(-1).Matmul(b.y.ExpandDims(-2)); }},
    {"vecdot", [](B b) { return Vecdot(b.x, b.y); }},
    {"linear", [](B b) { return nn::Linear(b.x, b.weight, b.weight[2]); }},
    {"embedding", [](B b) { return nn::Embedding(b.ids, b.weight, 1); }},
    {"one_hot", [](B b) { return nn::OneHot(b.ids, kWidth); }},
    {"layer_norm", [](B b) { return nn::LayerNorm(b.x, kWidth, b.weight[0], b.weight[1]); }},
    {"rms_norm", [](B b) { return nn::RmsNorm(b.x, kWidth, b.weight[0]); }},
    {"group_norm", [](B b) { return Channels(nn::GroupNorm(Channels(b.x), 2, b.weight[0])); }},
    {"instance_norm",
     [](B b) { return Channels(nn::InstanceNorm(Channels(b.x), {}, {}, {}, b.weight[1])); }},
    {"normalize", [](B b) { return nn::Normalize(b.x) + nn::Normalize(b.y, 1, -1); }},
    {"vector_norm", [](B b) { return linalg::VectorNorm(b.x, 1); }},
    {"cosine", [](B b) { return nn::CosineSimilarity(b.x, b.y, -1); }},
    {"cross_entropy",
     [](B b) { return Rows(nn::CrossEntropy(Tokens(b.x), Tokens(b.ids), {}, 0, "none")); }},
    {"mse_loss", [](B b) { return nn::MseLoss(b.x, b.y, "none"); }},
    {"attention", [](B b) { return nn::ScaledDotProductAttention(b.x, b.y, b.x * b.y); }},
    {"attention_causal",
     [](B b) { return nn::ScaledDotProductAttention(b.x, b.y, b.y, {}, 0, true, 2); }},
    {"attention_across", [](B b) { return nn::ScaledDotProductAttention(b.x, b.other, b.other); }},
    {"attention_masked",
     [](B b) { return nn::ScaledDotProductAttention(b.x, b.y, b.y, b.ids.ExpandDims(-1) > 0); }},
    {"attention_dense_query",
     [](B b) { return nn::ScaledDotProductAttention(b.matrices, b.x, b.y); }},
    {"attention_dense_key",
     [](B b) { return nn::ScaledDotProductAttention(b.x, b.matrices, b.matrices); }},
    {"first_and_last", [](B b) { return Along(b.x, Tensor(0)) * Along(b.y, Tensor(-1)); }, 1},
    {"take", [](B b) { return Take(b.x, Vector(kI64, {1, -2, 1}), 1); }, 2},
    {"take_inner", [](B b) { return Take(b.x, Vector(kI64, {3, 0}), 2); }},
    {"take_along", [](B b) { return TakeAlongAxis(b.x, b.ids.ExpandDims(-1), 2); }},
    {"slice", [](B b) { return Along(b.x, SliceIndex{1, {}}) - Along(b.y, SliceIndex{{}, -1}); }},
    {"slice_step", [](B b) { return Along(b.x, SliceIndex{-2, -9, -2}); }},
    {"slice_inner", [](B b) { return Subscript(b.x, {Ellipsis{}, SliceIndex{1, 3}}); }},
    {"flip", [](B b) { return Flip(b.x, 1); }},
    {"concat", [](B b) { return Concat({b.x, b.matrices, b.other}, 1); }},
    {"concat_inner", [](B b) { return Concat({b.x, b.y}, -1); }},
    {"stack_inner", [](B b) { return Stack({b.x, b.y}, 2).MatrixTranspose(); }},
    {"reshape", [](B b) { return b.x.Reshape({Dim(b.x, 0), Dim(b.x, 1), 2, 2}); }},
    {"reshape_each", [](B b) { return b.x.Reshape({Dim(b.x, 0), -1, 2}); }, 1},
    {"flatten", [](B b) { return Flatten(b.x, 1); }},
});

class RaggedOp : public testing::TestWithParam<Property> {};

// Depends on each element and on its place.
Tensor Checksum(const Tensor& row) {
  const Tensor flat = Flatten(row).AsType(kF64);
  return Sum(Sin(flat) * Cos(Iota(Dim(flat, 0))));
}

TEST_P(RaggedOp, AgreesWithALoopOverTheRowsInValueAndInTwoDerivatives) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    RandomStream stream(seed);
    const auto real = [&](const Dims& dims) {
      return Noise(kF64, dims, stream.Bits()).set_requires_grad();
    };
    const Tensor weight = real({kWidth, kWidth});
    Tensors x, y, other, ids, matrices;
    for (uint64_t row = 0; row <= seed; ++row) {
      const int64_t length = GetParam().shortest + std::max<int64_t>(stream.Below(7) - 1LL, 0);
      x.push_back(real({length, kWidth}));
      y.push_back(real({length, kWidth}));
      other.push_back(real({1 + static_cast<int64_t>(stream.Below(4)), kWidth}));
      ids.push_back(Remainder(Digits(kI64, {length}, stream.Bits()), kWidth));
      matrices.push_back(real({kWidth, kWidth}));
    }
    using ragged::FromRows;
    const Tensors rows = Unstack(GetParam().op(
        {FromRows(x), FromRows(y), FromRows(other), FromRows(ids), Stack(matrices), weight}));
    ASSERT_EQ(rows.size(), x.size());

    Tensors inputs = {weight};
    Tensor together = 0.0;
    Tensor looped = 0.0;
    for (size_t i = 0; i < rows.size(); ++i) {
      const auto alone = [i](const Tensors& all) { return all[i].ExpandDims(0); };
      const Tensor expected =
          GetParam().op({alone(x), alone(y), alone(other), alone(ids), alone(matrices), weight})[0];
      EXPECT_TRUE(Close(rows[i], expected)) << "row " << i;
      together = together + Checksum(rows[i]);
      looped = looped + Checksum(expected);
      inputs.insert(inputs.end(), {x[i], y[i], other[i], matrices[i]});
    }
    const auto derivatives = [&inputs](const Tensor& loss) {
      // Some results are constants, and so are some gradients.
      const Tensor zero = Zeros({}, kF64).set_requires_grad();
      const Tensor first = Concat(Grad(loss + zero, inputs, {.record = true}), std::nullopt);
      return Concat({first, Concat(Grad(Checksum(first) + zero, inputs), std::nullopt)});
    };
    EXPECT_TRUE(AllClose(derivatives(together), derivatives(looped), 1e-6, 1e-9).As<bool>());
  }
}

INSTANTIATE_TEST_SUITE_P(, RaggedOp, testing::ValuesIn(kProperties),
                         testing::PrintToStringParamName());

// The ops above keep each row apart. These choose rows, or put them together.
TEST(RaggedBatch, RowsAreChosenAndJoinedWithTheirGradients) {
  Tensors rows;
  for (const int64_t length : {2, 0, 3, 1})
    rows.push_back(Noise(kF64, {length, 2}, length).set_requires_grad());
  const Tensor r = ragged::FromRows(rows);
  const auto expect = [&](const Tensor& actual, const Tensor& expected) {
    EXPECT_EQ(actual.ToString(), expected.ToString());
    const auto gradient = [&](const Tensor& y) {
      return Concat(Grad(Checksum(y), rows, {.keep_graph = true}));
    };
    EXPECT_TRUE(Close(gradient(actual), gradient(expected)));
  };
  using ragged::FromRows;
  expect(r[-2], rows[2]);
  expect(r[Vector(kI32, {2, 1, 2})], FromRows({rows[2], rows[1], rows[2]}));
  expect(r[Vector(DType::kBool, {1, 0, 0, 1})], FromRows({rows[0], rows[3]}));
  expect(SliceInDim(r, 1, 3), FromRows({rows[1], rows[2]}));
  expect(SliceInDim(r, {}, {}, -2), FromRows({rows[3], rows[1]}));
  expect(Concat({SliceInDim(r, 3), rows[0].ExpandDims(0)}), FromRows({rows[3], rows[0]}));
  const Tensor all = Concat(rows);
  expect(r[r > 0], all[all > 0]);
  expect(r.Reshape({-1, 2}), all);
  expect(r.Sum(), all.Sum());
  expect(r.Mean({0, 1}), all.Mean(0));
  expect(Var(r), Var(all));
  expect(ragged::Values(nn::BatchNorm(r, {}, {}, {}, {}, true)),
         nn::BatchNorm(all, {}, {}, {}, {}, true));
  expect(ragged::FromPadded(ragged::ToPadded(r, 9), ragged::Lengths(r)), r);
}

TEST(RaggedBatch, Float32ProductsAgreeWithFloat64) {
  const Tensor lengths = Vector(kI64, {5, 0, 1, 17});
  const auto run = [&](DType dtype) {
    const Tensor values = Noise(kF32, {23, 3}, 1).AsType(dtype).set_requires_grad();
    const Tensor x = ragged::FromLengths(values, lengths);
    const Tensor y = nn::ScaledDotProductAttention(x, x * x, x.Matmul(Noise(kF32, {4, 3, 2}, 2)));
    return Concat({ragged::Values(y), Grad(Checksum(y), {values})[0]}, 1);
  };
  EXPECT_TRUE(AllClose(run(kF32), run(kF64), 1e-4, 1e-5).As<bool>());
}

}  // namespace
}  // namespace tributary
