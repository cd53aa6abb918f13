#include "base/random.h"

#include <concepts>
#include <numeric>

#include "base/error.h"
#include "tensor/dispatch.h"
#include "tensor/functions.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

namespace tributary {
namespace {

RandomStream StreamOf(const Buffers& buffers) { return RandomStream(*buffers.in<int64_t>(0)); }

TensorSpec DrawType(const OpSite& site, DType dtype) {
  for (const TensorSpec& operand : site.operands) RequireInteger(operand);
  return {dtype, site.sizes};
}

TensorSpec FloatingDrawType(const OpSite& site) {
  TensorSpec result = DrawType(site, site.dtype(0));
  RequireFloating(result);
  return result;
}

template <typename T, typename Draw>
Kernel Filling(const OpSite& site, Draw draw) {
  return {[size = site.result.size(), draw](const Buffers& buffers) {
    RandomStream stream = StreamOf(buffers);
    for (T& element : std::span(buffers.out<T>(), size)) element = static_cast<T>(draw(stream));
  }};
}

Kernel UniformKernel(const OpSite& site) {
  if (site.result.dtype == DType::kFloat64) {
    return Filling<double>(site, [](RandomStream& stream) { return stream.Uniform(); });
  }
  // Rounding a double could give 1.
  return Filling<float>(site, [](RandomStream& stream) { return (stream.Bits() >> 40) * 0x1p-24; });
}

Kernel NormalKernel(const OpSite& site) {
  const auto draw = [](RandomStream& stream) { return stream.Normal(); };
  return site.result.dtype == DType::kFloat64 ? Filling<double>(site, draw)
                                              : Filling<float>(site, draw);
}

Kernel IntegersKernel(const OpSite& site) {
  return {[size = site.result.size()](const Buffers& buffers) {
    const int64_t low = *buffers.in<int64_t>(1);
    const int64_t high = *buffers.in<int64_t>(2);
    if (low >= high) throw Error("arithmetic", "there is no integer from ", low, " up to ", high);
    RandomStream stream = StreamOf(buffers);
    for (int64_t& element : std::span(buffers.out<int64_t>(), size)) {
      element = static_cast<int64_t>(low + stream.Below(static_cast<uint64_t>(high) - low));
    }
  }};
}

Kernel PermutationKernel(const OpSite& site) {
  return {[size = site.result.size()](const Buffers& buffers) {
    const std::span order(buffers.out<int64_t>(), size);
    std::iota(order.begin(), order.end(), int64_t{0});
    StreamOf(buffers).Shuffle(order);
  }};
}

Tensor Draw(std::string_view op, Tensors operands, const Shape& shape,
            const Attributes& attributes = {}) {
  for (const Tensor& size : shape) operands.push_back(AsIndex(size));
  return Apply(op, std::move(operands), attributes);
}

Tensor Uniform(const Shape& shape, DType dtype, const Key& key) {
  return RandomUniform(key, shape, dtype);
}

Tensor Normal(const Shape& shape, DType dtype, const Key& key) {
  return Draw("ops.normal", {key.value}, shape, {dtype});
}

Tensor Integers(const Tensor& low, const Tensor& high, const std::optional<Shape>& shape,
                const Key& key) {
  return Draw("ops.integers", {key.value, AsIndex(low), AsIndex(high)}, shape.value_or(Shape()));
}

}  // namespace

Tensor FoldKey(const Tensor& key, const Tensor& data) { return Apply("ops.fold_key", {key, data}); }

Tensor RandomUniform(const Key& key, const Shape& shape, DType dtype) {
  return Draw("ops.uniform", {key.value}, shape, {dtype});
}

Tensor RandomPermutation(const Tensor& count, const Key& key) {
  return Draw("ops.permutation", {key.value}, {count});
}

void AddRandomOps(OpTable& table) {
  Elementwise(table, "ops.fold_key(key, data)", Promotion::kNone,
              []<std::same_as<int64_t> T>(T key, T data) -> T {
                return FoldKey(static_cast<uint64_t>(key), static_cast<uint64_t>(data));
              })
      .PiecewiseConstant();
  table.AddPrimitive("ops.uniform(key, shape: Shape, dtype: DType)",
                     {.type = FloatingDrawType, .kernel = UniformKernel});
  table.AddPrimitive("ops.normal(key, shape: Shape, dtype: DType)",
                     {.type = FloatingDrawType, .kernel = NormalKernel});
  const auto integer_type = [](const OpSite& site) { return DrawType(site, DType::kInt64); };
  table.AddPrimitive("ops.integers(key, low, high, shape: Shape)",
                     {.type = integer_type, .kernel = IntegersKernel, .can_fail = Always});
  table.AddPrimitive("ops.permutation(key, shape: Shape)",
                     {.type = integer_type, .kernel = PermutationKernel});

  table.Define("random.uniform(shape, dtype=float32, *, key=None)", Uniform);
  table.Define("random.normal(shape, dtype=float32, *, key=None)", Normal);
  table.Define("random.integers(low, high, shape=None, *, key=None)", Integers);
  table.Define("random.permutation(n, *, key=None)", RandomPermutation);
}

}  // namespace tributary
