#include <utility>

#include "executors/cuda/self_check.h"
#include "tensor/autograd.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"

namespace tributary::cuda {
namespace {

using Checks = std::vector<KernelCheck>;
using X = const Tensors&;
using enum DType;

constexpr double kExact = 0, kClose = 2e-5, kCloseInDoubles = 1e-12;
constexpr bool kQuick = true;

TensorSpec Floats(const Dims& dims) { return {kFloat32, dims}; }
TensorSpec Integers(const Dims& dims) { return {kInt64, dims}; }

// Gives the result of `layer`, and the gradient of its squares for each floating input.
TensorCode WithGradients(std::function<Tensor(X)> layer) {
  return [layer = std::move(layer)](X given) {
    Tensors inputs = given, floats;
    for (Tensor& x : inputs) {
      if (IsFloating(x.dtype())) floats.push_back(x = x.Detach().set_requires_grad());
    }
    const Tensor y = layer(inputs);
    Tensors results = Grad(Sum(y * y), floats);
    results.push_back(y);
    for (Tensor& result : results) result = result.Detach();
    return results;
  };
}

// Joining many results into one array would give each its own kernel. Adding them keeps it to a
// few.
Tensor SumOfOps(std::initializer_list<const char*> names, const Tensors& operands) {
  Tensor total = 0;
  for (const char* const name : names) total = total * 2 + Apply(name, operands);
  return total;
}

Tensors ExactOps(X x) {
  const Tensor y = x[0] * 3;
  return {SumOfOps({"add", "subtract", "multiply", "maximum", "minimum", "ops.gate"}, x),
          SumOfOps({"negative", "abs", "sign", "nn.relu"}, {y}),
          SumOfOps({"equal", "not_equal", "less", "less_equal"}, x), Where(x[0] < x[1], x[0], 2)};
}

Tensors ExactOpsOnFloats(X x) {
  const Tensor root = Sqrt(x[0]) / Floor(x[1]);
  return {root, SumOfOps({"floor", "ceil", "trunc", "ops.round"}, {x[0] * 3}), CopySign(x[0], x[1]),
          SumOfOps({"isnan", "isinf", "isfinite"}, {root})};
}

Tensors ExactOpsOnIntegers(X x) {
  return {SumOfOps({"bitwise_and", "bitwise_or", "bitwise_xor", "ops.fold_key"}, x),
          SumOfOps({"floor_divide", "remainder"}, {Apply("bitwise_invert", {x[0]}) + 4, 3})};
}

Tensors Functions(X x) {
  Tensors results = {Apply("ops.pow", {Abs(x[0]), x[0]})};
  for (const char* const name :
       {"exp", "expm1", "erf", "erfc", "sin", "cos", "tanh", "nn.sigmoid", "ops.softplus",
        "ops.gelu", "ops.gelu_slope", "ops.gelu_tanh", "ops.gelu_tanh_slope"}) {
    results.push_back(Apply(name, {x[0]}));
  }
  for (const char* const name : {"log", "log1p", "log2", "log10"})
    results.push_back(Apply(name, {Abs(x[0])}));
  return results;
}

Tensors Conversions(X x) {
  const Tensor wide = x[0] * x[0] * x[0] * 1e9 / Round(x[0], 0);
  Tensors results;
  for (const DType dtype : {kBool, kUint8, kInt32, kInt64, kFloat64})
    results.push_back(AsType(wide, dtype));
  for (const DType dtype : {kBFloat16, kFloat16})
    results.push_back(AsType(AsType(x[0], dtype), kFloat32));
  return results;
}

Tensors Draws(X x) {
  Tensors results;
  for (const DType dtype : {kFloat32, kFloat64}) {
    const Tensors operands = {x[0], 3000};
    results.push_back(Apply("ops.uniform", operands, {dtype}) +
                      Apply("ops.normal", operands, {dtype}));
  }
  return results;
}

void AddLoops(Checks& all) {
  for (const DType dtype : {kFloat32, kFloat64, kInt64, kUint8}) {
    all.push_back({absl::StrCat("arithmetic in ", dtype),
                   {{dtype, {37, 61}}, {dtype, {61}}},
                   ExactOps,
                   kExact,
                   dtype == kFloat32});
  }
  for (const DType dtype : {kFloat32, kFloat64}) {
    all.push_back({absl::StrCat("roots and rounding in ", dtype),
                   {{dtype, {9, 1, 7}}, {dtype, {5, 7}}},
                   ExactOpsOnFloats,
                   kExact});
    all.push_back({absl::StrCat("functions in ", dtype),
                   {{dtype, {1500}}},
                   Functions,
                   dtype == kFloat32 ? kClose : kCloseInDoubles,
                   dtype == kFloat32});
  }
  all.push_back({"integers", {Integers({300}), Integers({300})}, ExactOpsOnIntegers, kExact});
  all.push_back({"conversions", {Floats({999})}, Conversions, kExact, kQuick});
  all.push_back({"random draws", {{kInt64}}, Draws, kExact, kQuick});
}

void AddMovement(Checks& all) {
  all.push_back({"permutations, slices and joins",
                 {Floats({6, 33, 10}), {kInt64}},
                 [](X x) {
                   const Tensor turned = PermuteDims(x[0] * 2, Dims{2, 0, 1});
                   return Tensors{Concat({Narrow(turned, 2, x[1], 11, 2), turned + Iota(33)}, 2)};
                 },
                 kExact});
  all.push_back({"gathers and scatters",
                 {Floats({3, 10, 17}), Integers({700})},
                 [](X x) {
                   const Tensor rows = Take(x[0], CheckIndex(x[1] - 5, 10, true), 1);
                   return Tensors{Scatter(x[0], x[1], rows * rows, 1, true),
                                  Scatter(x[0] + 1, x[1], rows, 1, false)};
                 },
                 kExact,
                 kQuick});
}

void AddReductions(Checks& all) {
  const auto add = [&](const std::string& name, const Dims& dims, const Dims& axes, bool is_quick) {
    all.push_back({name,
                   {Floats(dims)},
                   [axes](X x) {
                     return Tensors{Sum(x[0] * x[0], axes), Max(x[0], axes), Min(x[0], axes),
                                    ArgMax(Round(x[0], 0), axes[0])};
                   },
                   kClose,
                   is_quick});
  };
  add("reductions of short lines", {300, 5}, {1}, false);
  add("reductions of a long line", {40000}, {0}, kQuick);
  add("reductions across lines", {700, 45}, {0}, false);
  add("reductions over two axes", {12, 7, 90}, {0, 2}, false);
  all.push_back({"reductions of other types",
                 {Integers({50, 70}), {kFloat64, {4, 20}}},
                 [](X x) {
                   return Tensors{Sum(x[0], 1), Max(x[0] > 8, 0),
                                  Apply("ops.product", {x[1]}, {Dims{1}})};
                 },
                 kCloseInDoubles});
  for (const int64_t length : {2, 10, 300, 3000}) {
    all.push_back({absl::StrCat("softmax and norms over ", length),
                   {Floats({9, length}), Floats({length})},
                   WithGradients([](X x) {
                     const Tensor y = nn::Softmax(x[0]) + nn::LogSoftmax(x[0] * x[1], 1);
                     return Apply("ops.standardize", {y, 0.5}, {int64_t{1}, true}) * x[1];
                   }),
                   5 * kClose,
                   length == 10});
  }
}

void AddProducts(Checks& all) {
  const auto add = [&](const std::string& name, DType dtype, const Dims& sizes, bool is_quick) {
    const int64_t batches = sizes[0], rows = sizes[1], columns = sizes[2], depth = sizes[3];
    all.push_back({name,
                   {{dtype, {batches, rows, depth}}, {dtype, {batches, columns, depth}}},
                   WithGradients([](X x) {
                     const bool is_mixed = Has16Bits(x[0].dtype());
                     return Apply(is_mixed ? "ops.mixed_matmul" : "ops.matmul", x, {false, true});
                   }),
                   Has16Bits(dtype) ? 2e-2 : kClose,
                   is_quick});
  };
  add("thin products", kFloat32, {1, 10, 200, 70}, kQuick);
  add("products in a batch", kFloat32, {3, 30, 250, 33}, false);
  add("products in large tiles", kFloat32, {1, 120, 64, 125}, false);
  add("deep products", kFloat32, {1, 12, 120, 2100}, false);
  add("products with a vector", kFloat32, {2, 1, 90, 300}, false);
  add("products in float64", kFloat64, {1, 20, 20, 50}, false);
  add("small products in bfloat16", kBFloat16, {1, 20, 30, 50}, false);
  add("cuBLAS in bfloat16", kBFloat16, {2, 160, 192, 288}, kQuick);
  add("cuBLAS in float16", kFloat16, {1, 256, 224, 320}, false);
  add("cuBLAS in float32", kFloat32, {1, 512, 480, 576}, kQuick);
  all.push_back({"steps that update weights in place",
                 {Floats({70, 90}), Floats({10, 90})},
                 [](X x) {
                   Tensor w = x[0];
                   for (int step = 0; step < 2; ++step) {
                     const Tensor y = Tanh(nn::Linear(x[1], w) / 8);
                     w = w - 0.1 * Apply("ops.matmul", {y, x[1]}, {true, false});
                   }
                   return Tensors{w};
                 },
                 kClose});
}

void AddWindows(Checks& all) {
  const auto add = [&](const std::string& name, const Dims& input, const Dims& weight,
                       const Attributes& attributes, bool is_quick) {
    all.push_back({name,
                   {Floats(input), Floats(weight)},
                   WithGradients([attributes](X x) { return Apply("ops.conv2d", x, attributes); }),
                   5 * kClose,
                   is_quick});
  };
  const Dims ones = {1, 1}, same = {1, 1, 1, 1};
  add("convolutions", {4, 6, 19, 18}, {20, 3, 3, 2},
      {Dims{2, 1}, Dims{1, 0, 2, 1}, Dims{1, 2}, int64_t{2}}, kQuick);
  add("depthwise convolutions", {3, 8, 12, 12}, {8, 1, 3, 3}, {ones, same, ones, int64_t{8}},
      false);
  add("convolutions through cuBLAS", {4, 128, 16, 15}, {128, 128, 3, 3},
      {ones, same, ones, int64_t{1}}, false);
  all.push_back({"pools",
                 {Floats({2, 3, 11, 12})},
                 WithGradients([](X x) {
                   const Attributes window = {Dims{3, 2}, Dims{2, 1}, Dims{1, 0, 1, 0}};
                   const Tensor positions = Apply("ops.max_pool2d_index", x, window);
                   return Apply("ops.max_pool2d", x, window) + Apply("ops.avg_pool2d", x, window) +
                          AsType(positions, kFloat32) / 100;
                 }),
                 kClose,
                 kQuick});
}

void AddRecurrent(Checks& all) {
  constexpr int64_t kWidth = 20;
  for (const auto& [cell, gates] : {std::pair("lstm", 4), {"gru", 3}}) {
    all.push_back({absl::StrCat("the ", cell, " cell"),
                   {Floats({4, 3, 4, kWidth}), Floats({gates * kWidth, kWidth}),
                    Floats({1, 3, kWidth}), Floats({1, 3, kWidth})},
                   WithGradients([name = std::string(cell)](X x) {
                     return Apply("ops.recur", {x[0], x[1] / 4, x[2], x[3]}, {name});
                   }),
                   kClose,
                   gates == 4});
  }
}

}  // namespace

const std::vector<KernelCheck>& KernelChecks() {
  static const Checks* const checks = [] {
    auto* const all = new Checks;
    for (const auto add :
         {AddLoops, AddMovement, AddReductions, AddProducts, AddWindows, AddRecurrent})
      add(*all);
    return all;
  }();
  return *checks;
}

}  // namespace tributary::cuda
