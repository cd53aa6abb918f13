#include "gmock/gmock.h"
#include "tensor/autograd.h"
#include "tensor/functions.h"
#include "tensor/ragged.h"
#include "tensor/subscript.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/eager/kinds.h"

namespace tributary::ragged {
namespace {

using testing::HasSubstr;

class Elsewhere : public KindOf<Elsewhere> {
 public:
  Elsewhere(std::string layout, std::string device)
      : layout_(std::move(layout)), device_(std::move(device)) {}

  std::string name() const override { return "elsewhere"; }
  std::string layout() const override { return layout_; }
  std::string device() const override { return device_; }
  Handled Handle(const BoundOp& call, Kinds /*kinds*/) const override {
    if (!call.op().primitive) return std::nullopt;
    return call.PassOn()[0].Wrap(std::make_shared<Elsewhere>(*this));
  }

 private:
  std::string layout_;
  std::string device_;
};

Tensor At(const std::string& layout, const std::string& device) {
  return Ones({2}).Wrap(std::make_shared<Elsewhere>(layout, device));
}

void ExpectFault(const Nested& rows, const std::string& fault) {
  EXPECT_FALSE(IsValid(rows)) << fault;
  EXPECT_THAT(Explain(rows).value_or(""),
              testing::AllOf(testing::StartsWith(fault), HasSubstr("Any list may be empty")));
  EXPECT_MESSAGE("error[ragged]: " + fault, FromRows(rows));
}

TEST(Nested, TheFirstOffenderIsNamedWithBothValues) {
  const Tensor a = Ones({2});
  ExpectFault({{a}, {a, Ones({2, 2}), Ones({})}},
              "rows[1][1] has rank 2, but rows[0][0] has rank 1");
  ExpectFault({a, Ones({2}, kI32)}, "rows[1] has dtype int32, but rows[0] has dtype float32");
  ExpectFault({a, Sealed::Seal(a)}, "rows[1] has kind sealed, but rows[0] has kind plain");
  ExpectFault({Ones({1, 2}), FromRows({a})},
              "rows[1] has layout ragged, but rows[0] has layout dense");
  ExpectFault({At("sparse", ""), At("", "")},
              "rows[1] has layout dense, but rows[0] has layout sparse");
  ExpectFault({At("", ""), At("", "tape")}, "rows[1] has device tape, but rows[0] has device cpu");
  ExpectFault({a, Ones({2}).set_requires_grad()},
              "rows[1] has requires_grad true, but rows[0] has requires_grad false");
  ExpectFault({Ones({1, 2}), Ones({3, 4})}, "rows[1] has shape [3,4], but rows[0] has shape [1,2]");
  ExpectFault({{1, Tensor::Scalar<int32_t>(1)}, {2.5}},
              "rows[1][0] has dtype float64, but rows[0][1] has dtype int32");
  ExpectFault(a, "the rows must be a list");
  ExpectFault({1, 2}, "rows[0] is a scalar");
  ExpectFault({a, Tensor()}, "rows[1] is not defined");
}

TEST(Nested, SiblingsHaveOneHeightWhichAnEmptyListOnlyBounds) {
  const Tensor a = Ones({2});
  const Nested empty;
  ExpectFault({a, {a}}, "rows[1] has height 1, but rows[0] has height 0");
  ExpectFault({{a}, a}, "rows[1] has height 0, but rows[0] has height 1");
  ExpectFault({empty, a}, "rows[1] has height 0, but rows[0] has height 1");
  ExpectFault({{{a}, {a}}, {empty, a}}, "rows[1] has height 1, but rows[0] has height 2");
  ExpectFault({std::vector{empty}, {a}}, "rows[1] has height 1, but rows[0] has height 2");
  EXPECT_EQ(FromRows({empty, {empty, {a}}}).ToString(), "[[], [[], [[1.0, 1.0]]]]");
  Nested deep = a;
  for (int i = 0; i < 100; ++i) deep = std::vector{deep};
  EXPECT_THAT(Explain(deep).value_or(""), HasSubstr("nested more than 12 deep"));
  EXPECT_FALSE(IsValid(deep));
}

TEST(Nested, EmptyListsAndEmptyRowsAreValid) {
  const Nested empty;
  EXPECT_EQ(Explain(empty), std::nullopt);
  EXPECT_EQ(FromRows(empty).ToString(), "[]");
  EXPECT_EQ(FromRows(empty, {kI32, {0, 3}}).spec().ToString(), "ragged(int32[?,3])");
  EXPECT_EQ(FromRows({empty, empty}).ToString(), "[[], []]");
  EXPECT_EQ(FromRows({Ones({0}), Ones({1})}).ToString(), "[[], [1.0]]");
  EXPECT_EQ(ToPadded(FromRows(empty)).dims(), (Dims{0, 0}));
  EXPECT_EQ(Sum(FromRows({empty, empty}), 1).ToString(), "[0.0, 0.0]");
  EXPECT_TRUE(Unstack(FromRows(empty)).empty());
}

TEST(Nested, ItIsOneBufferAndOffsets) {
  const Tensor r = FromRows({{1, 2.5}, {}, {3}});
  EXPECT_EQ(r.spec().ToString() + r.layout() + r.device(), "ragged(float32[?])raggedcpu");
  EXPECT_EQ(r.dims(), (Dims{3, kUnknown}));
  EXPECT_TRUE(Same(ragged::Values(r), Vector(kF32, {1, 2.5, 3})));
  EXPECT_TRUE(Same(Offsets(r), Vector(kI64, {0, 2, 2, 3})));
  EXPECT_EQ(FromOffsets(ragged::Values(r), Offsets(r)).ToString(), r.ToString());
  EXPECT_EQ(FromLengths(ragged::Values(r), Lengths(r)).ToString(), r.ToString());
  EXPECT_EQ(ragged::Values(r).data(), ragged::Values(r.Detach()).data());
}

TEST(Nested, RowsKeepTheirKindAndDevice) {
  const Tensor r = FromRows({At("", "tape"), At("", "tape")}) * 2;
  EXPECT_EQ(r.layout() + " " + r.device(), "ragged tape");
  EXPECT_EQ(KindName(ragged::Values(r)), "elsewhere");
  EXPECT_EQ(r.ToString(), "[[2.0, 2.0], [2.0, 2.0]]");
}

TEST(Nested, AKindAroundTheRowsStaysOnAllThatComesOfThem) {
  const Tensor r = Marked::Mark(ragged::FromRows({{1.0, 3.0}, {5.0}}));
  for (const Tensor& x : {ragged::Values(r), ragged::ToPadded(r), r.Mean(1), r[0]})
    EXPECT_EQ(KindName(x), "marked");
  EXPECT_EQ(Marked::Mark(r.Mean(1)).ToString(), "[2.0, 5.0]");
  EXPECT_MESSAGE("only dense tensors", Identical(r, r));
  EXPECT_EQ(ragged::FromRows({{true, false}, {true}}).dtype(), DType::kBool);
}

TEST(Nested, WrongOffsetsAndLengthsAreRefused) {
  const Tensor v = Ones({3});
  EXPECT_MESSAGE("the first offset must be 0", FromOffsets(v, Vector(kI32, {1, 3})));
  EXPECT_MESSAGE("offset 2 is 1, after 2", FromOffsets(v, Vector(kI64, {0, 2, 1, 3})));
  EXPECT_MESSAGE("number of values, 3, not 4", FromOffsets(v, Vector(kI64, {0, 4})));
  EXPECT_MESSAGE("one or more integers", FromOffsets(v, Vector(kI64, {})));
  EXPECT_MESSAGE("must be integers", FromOffsets(v, Vector(kF32, {0, 3})));
  EXPECT_MESSAGE("cannot be negative", FromLengths(v, Vector(kI64, {4, -1})));
  EXPECT_MESSAGE("must add up", FromLengths(v, Vector(kI64, {1, 1})));
  EXPECT_MESSAGE("from 0 to the padded length", FromPadded(Ones({1, 2}), Vector(kI64, {3})));
  EXPECT_MESSAGE("longer than", ToPadded(FromRows({v}), 0, 2));
  EXPECT_MESSAGE("expected a ragged array", Lengths(v));
}

TEST(Nested, AnyDepthUnbindsPadsAndComputesWithGradients) {
  Tensors leaves = {Vector(kF64, {1, 2}), Vector(kF64, {}), Vector(kF64, {3})};
  for (Tensor& leaf : leaves) leaf.set_requires_grad();
  const Tensor r = FromRows({{{leaves[0], leaves[1]}, {}}, {}, {{leaves[2]}}});
  EXPECT_EQ(r.spec().ToString(), "ragged(ragged(ragged(float64[?])))");
  EXPECT_EQ((r * r + 1).ToString(), "[[[[2.0, 5.0], []], []], [], [[[10.0]]]]");
  EXPECT_EQ(Unstack(Unstack(r)[0])[0].ToString(), "[[1.0, 2.0], []]");
  EXPECT_EQ(FromRows(Unstack(r)).ToString(), r.ToString());
  EXPECT_EQ(Lengths(r, 3).ToString(), "[[[2, 0], []], [], [[1]]]");
  EXPECT_EQ(Mean(r, {1, 2, 3}).ToString(), "[1.5, nan, 3.0]");
  EXPECT_EQ(Max(r[2], {1, 2}).ToString(), "[3.0]");

  const Tensor padded = ToPadded(r * r, -1);
  ASSERT_EQ(padded.dims(), (Dims{3, 2, 2, 2}));
  EXPECT_EQ(padded[0].ToString(), "[[[1.0, 4.0], [-1.0, -1.0]], [[-1.0, -1.0], [-1.0, -1.0]]]");
  EXPECT_TRUE(Same(Mask(r), padded > 0));
  EXPECT_EQ(FromPadded(padded, Lengths(r, 3)).ToString(), (r * r).ToString());
  Sum(padded).Backward();
  EXPECT_EQ(leaves[0].grad().ToString() + leaves[2].grad().ToString(), "[2.0, 4.0][6.0]");
}

TEST(Nested, ARaggedLeafHasARaggedGradient) {
  Tensor r = FromRows({{1.0, 2.0}, {3.0}}).set_requires_grad();
  r.AddHook([](const Tensor& g) { return g * 10; });
  Sum(r * r + r).Backward();
  EXPECT_EQ(r.grad().ToString(), "[[30.0, 50.0], [70.0]]");
  const NoGrad guard;
  EXPECT_EQ((r -= r.grad()).ToString(), "[[-29.0, -48.0], [-67.0]]");
  EXPECT_MESSAGE("row 0 has length", r.CopyFrom(FromRows({{1.0}, {2.0, 3.0}})));
}

TEST(Nested, AnOpThatMakesNoSenseSaysSo) {
  const Tensor r = FromRows({Ones({2, 3}), Ones({0, 3}), Ones({1, 3})});
  const auto refused = [](const char* op) {
    return absl::StrCat(op, " is not defined on ragged rows");
  };
  EXPECT_MESSAGE(refused("sum"), Sum(r, 0));
  EXPECT_MESSAGE(refused("nn.softmax"), r.Softmax(0));
  EXPECT_MESSAGE(refused("matrix_transpose"), r.MatrixTranspose());
  EXPECT_MESSAGE(refused("reshape"), r.Reshape({3, 3}));
  EXPECT_MESSAGE(refused("squeeze"), r.Squeeze(1));
  EXPECT_MESSAGE(refused("stack"), Stack({r, r}));
  EXPECT_MESSAGE(refused("matmul"), Matmul(r.Sum(2), Ones({2})));
  EXPECT_MESSAGE(refused("nn.conv1d"), nn::Conv1d(r, Ones({1, 2, 1})));
  EXPECT_MESSAGE("is not one number", Dim(r, 1) + 1);
  EXPECT_MESSAGE("meets a ragged axis", r + Ones({2, 3}));
  EXPECT_MESSAGE("row 1 is empty", r.Max(1));
  EXPECT_MESSAGE("out of range for one of the rows", Take(r, 0, 1));
  EXPECT_MESSAGE("row 0 has length 2 in one and 1 in the other", r + Flip(r, 0));
  EXPECT_MESSAGE("numbers of rows are 3 and 2", r + SliceInDim(r, 0, 2));
  EXPECT_TRUE(Same(Subscript(r, {Tensor(0), Tensor(1)}), Ones({3})));
}

// One long row beside many empty ones, which would take 10^10 elements if it were padded.
TEST(Nested, NothingPadsBehindTheUsersBack) {
  constexpr int64_t kCount = 100'000;
  struct Largest : Mode {
    Handled Handle(const BoundOp& call) override {
      if (!call.op().primitive || !std::ranges::all_of(call.tensors(), &Tensor::is_dense))
        return std::nullopt;
      EXPECT_LE(Resolve(call.op(), call.tensors(), call.attributes()).result.size(), 10 * kCount);
      ++primitives;
      return std::nullopt;
    }
    int primitives = 0;
  } largest;
  const Tensor ids = FromLengths(Zeros({kCount}, kI64), Where(Equal(Iota(kCount), 5), kCount, 0));
  const Tensor table = Ones({1, 2}).set_requires_grad();
  const ModeGuard guard(largest);
  const Tensor x = nn::LayerNorm(nn::Linear(nn::Embedding(ids, table), Eye(2)), 2).Softmax(1);
  const Tensor pooled = nn::ScaledDotProductAttention(Ones({kCount, 1, 2}), x, x);
  Sum(Sort(Concat({pooled, x}, 1), 1) * x.Sum(1, true)).Backward();
  EXPECT_GT(largest.primitives, 100);
}

}  // namespace
}  // namespace tributary::ragged
