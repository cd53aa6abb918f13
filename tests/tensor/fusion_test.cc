#include <string_view>
#include <utility>
#include <vector>

#include "base/random.h"
#include "tensor/cpu/elementwise.h"
#include "tensor/dispatch.h"
#include "tensor/ops/op_table.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/calling.h"

namespace tributary {
namespace {

// Builds a loop and, beside it, computes each step on its own.
class Fusion {
 public:
  struct Value {
    ElementwiseLoop::Ref fused;
    Tensor alone;
  };

  explicit Fusion(const Dims& dims) : loop_(dims) {}

  Value Input(const Tensor& x) {
    inputs_.push_back(x);
    return {loop_.AddInput(x.spec()), x};
  }

  Value Step(std::string_view name, const std::vector<Value>& values,
             const Attributes& attributes = {}) {
    const Op& op = *OpTable::Get().Find(name);
    Tensors operands;
    std::vector<ElementwiseLoop::Ref> arguments;
    for (const Value& value : values) {
      operands.push_back(value.alone);
      arguments.push_back(value.fused);
    }
    const OpSite site = Resolve(op, operands, attributes);
    last_ = Apply(op, operands, attributes);
    return {loop_.AddOp(op.primitive->span(site), arguments, site.result.dtype), last_};
  }

  // Runs the loop into new memory, and then over the input at `overwritten`.
  void ExpectTheSameBits(int overwritten) {
    const Kernel kernel = std::move(loop_).Finish();
    EXPECT_TRUE(Identical(RunGuarded(kernel, inputs_, last_.spec()), last_));

    Tensor memory = Array(last_.dtype(), last_.dims(), Values(inputs_[overwritten]));
    std::vector<const void*> pointers;
    pointers.reserve(inputs_.size());
    for (const Tensor& input : inputs_) pointers.push_back(input.data());
    pointers[overwritten] = memory.data();
    Tensor scratch = Tensor::Allocate({kU8, {static_cast<int64_t>(kernel.scratch_bytes)}});
    kernel.run({pointers.data(), memory.mutable_data(), scratch.mutable_data<std::byte>()});
    EXPECT_TRUE(Identical(memory, last_));
  }

 private:
  ElementwiseLoop loop_;
  Tensors inputs_;
  Tensor last_;
};

TEST(FusionTest, GivesTheBitsOfOneOpAtATime) {
  for (const DType dtype : {kF32, kF64}) {
    for (const Dims& dims :
         {Dims{1, 1}, {1, 3}, {3, 17}, {1, 1023}, {1, 1024}, {3, 1025}, {700, 3}}) {
      SCOPED_TRACE(ToString(dims));
      Fusion f(dims);
      const auto x = f.Input(Noise(dtype, dims, 1, -120, 120));
      const auto row = f.Input(Noise(dtype, {dims[1]}, 2));
      const auto column = f.Input(Digits(kU8, {dims[0], 1}, 3));
      const auto scalar = f.Input(Noise(dtype, {}, 4));
      const auto scale = f.Step("ops.cast", {column}, {dtype, false});
      const auto affine = f.Step("add", {f.Step("multiply", {x, row}), scalar});
      const auto ratio = f.Step("divide", {f.Step("exp", {affine}), scale});
      const auto chosen = f.Step("ops.where", {f.Step("less", {x, row}), f.Step("tanh", {affine}),
                                               f.Step("log", {ratio})});
      f.Step("subtract", {chosen, x});
      f.ExpectTheSameBits(0);
    }
  }
}

TEST(FusionTest, RandomArithmeticInRegistersGivesTheBitsOfOneOpAtATime) {
  constexpr std::string_view kOps[] = {"add",      "add",    "multiply", "multiply", "subtract",
                                       "ops.gate", "divide", "negative", "abs",      "nn.relu"};
  constexpr int kBinaryOps = 7;
  const Dims dims = {3, 1111};
  for (uint64_t seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomStream stream(seed);
    Fusion f(dims);
    // The last input, if it is a row, makes the loop go tile by tile.
    std::vector values = {f.Input(Noise(kF32, dims, 1)), f.Input(Noise(kF32, dims, 2)),
                          f.Input(Noise(kF32, {}, 3)),
                          f.Input(Noise(kF32, seed % 2 == 0 ? Dims{} : Dims{dims[1]}, 4))};
    const auto any = [&] { return values[stream.Below(values.size())]; };
    const auto whole = [&] {
      Fusion::Value value = stream.Below(2) == 0 ? values.back() : any();
      return value.alone.dims() == dims ? value : values[stream.Below(2)];
    };
    for (uint64_t steps = 2 + stream.Below(7); steps > 0; --steps) {
      const uint64_t op = stream.Below(std::size(kOps));
      std::vector arguments = {whole(), any()};
      // Which of two NaNs an op passes on is not defined, so nothing is divided by zero.
      if (kOps[op] == "divide") arguments[1] = values[1];
      if (op >= kBinaryOps) arguments.pop_back();
      if (op < kBinaryOps - 1 && stream.Below(2) == 0) std::swap(arguments[0], arguments[1]);
      values.push_back(f.Step(kOps[op], arguments));
    }
    f.ExpectTheSameBits(0);
  }
}

TEST(FusionTest, ALoneStepTakesItsInputsInAnyOrder) {
  for (const auto& [first, second] : {std::pair(0, 1), {1, 0}, {0, 0}, {1, 1}}) {
    Fusion f({17});
    const Fusion::Value inputs[] = {f.Input(Noise(kF32, {17}, 1)), f.Input(Noise(kF32, {17}, 2))};
    f.Step("subtract", {inputs[first], inputs[second]});
    f.ExpectTheSameBits(1);
  }
}

}  // namespace
}  // namespace tributary
