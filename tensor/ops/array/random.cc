#include "base/random.h"

#include <concepts>
#include <numeric>

#include "base/draw_arithmetic.h"
#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/cpu/sampling.h"
#include "tensor/dispatch.h"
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
  return Filling<float>(site,
                        [](RandomStream& stream) { return draws::UniformFloat(stream.Bits()); });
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

// The shape that was asked for, or else that of the distribution's parameter.
Shape ShapeFor(const OptionalShape& shape, const Tensor& parameter) {
  return shape ? *shape : ShapeOf(parameter);
}

// The same as `x * scale + shift`, without the ops that would change nothing.
Tensor Scaled(const Tensor& x, const Tensor& scale, const Tensor& shift) {
  const Tensor scaled = IsConstant(scale, 1) ? x : x * scale;
  return AsType(IsConstant(shift, 0) ? scaled : scaled + shift, x.dtype());
}

Tensor Uniform(const OptionalShape& shape, DType dtype, const Tensor& low, const Tensor& high,
               const Key& key) {
  return Scaled(RandomUniform(key, shape.value_or(Shape()), dtype), high - low, low);
}

Tensor Normal(const OptionalShape& shape, DType dtype, const Tensor& mean, const Tensor& deviation,
              const Key& key) {
  const Tensor draws =
      Draw("ops.normal", {key.value}, shape.value_or(Shape()), {ComputedDType(dtype)});
  return AsType(Scaled(draws, deviation, mean), dtype);
}

Tensor Integers(const Tensor& low, const Tensor& high, const OptionalShape& shape, const Key& key) {
  return Draw("ops.integers", {key.value, AsIndex(low), AsIndex(high)}, shape.value_or(Shape()));
}

// Uniform, but never 0 or 1, so that the logarithms of it and of its complement are finite.
Tensor Open(const OptionalShape& shape, const Key& key) {
  return Maximum(RandomUniform(key, shape.value_or(Shape()), DType::kFloat64), 0x1p-54);
}

Tensor AsFloats(const Tensor& x, DType dtype) {
  RequireFloating({dtype});
  return AsType(x, dtype);
}

Tensor Exponential(const OptionalShape& shape, DType dtype, const Key& key) {
  return AsFloats(-Log(Open(shape, key)), dtype);
}
Tensor Gumbel(const OptionalShape& shape, DType dtype, const Key& key) {
  return AsFloats(-Log(-Log(Open(shape, key))), dtype);
}

Tensor Laplace(const OptionalShape& shape, DType dtype, const Key& key) {
  const Tensor centred = Open(shape, key) - 0.5;
  return AsFloats(CopySign(Log1p(-2 * Abs(centred)), centred), dtype);
}

Tensor Bernoulli(const Tensor& p, const OptionalShape& shape, const Key& key) {
  Ensure((p >= 0) & (p <= 1), "a probability is from 0 to 1");
  return RandomUniform(key, ShapeFor(shape, p), DType::kFloat64) < p;
}

// By the Gumbel-max trick.
Tensor Categorical(const Tensor& logits, int64_t axis, const OptionalShape& shape, const Key& key) {
  const Tensor last = MoveAxis(logits, axis, -1);
  Shape whole = ShapeFor(shape, last);
  if (shape) whole.push_back(Dim(last, -1));
  return ArgMax(last + Gumbel(whole, DType::kFloat64, key), -1);
}

// The items are the integers below `a`, or its rows.
Tensor Permutation(const Tensor& a, const Key& key) {
  return a.rank() == 0 ? RandomPermutation(a, key) : Take(a, RandomPermutation(Dim(a, 0), key), 0);
}

Tensor Choice(const Tensor& a, const OptionalShape& wanted, bool replace,
              const std::optional<Tensor>& p, const Key& key) {
  const Tensor count = a.rank() == 0 ? AsIndex(a) : Dim(a, 0);
  const Shape shape = wanted.value_or(Shape());
  Tensor weights;
  if (p) {
    weights = AsType(ExpectShape(*p, {count}), DType::kFloat64);
    Ensure((weights >= 0) & (Sum(weights) > 0), "probabilities cannot be negative, or all zero");
  }
  Tensor picked;
  if (!replace) {
    const Tensor needed = ElementCount(shape);
    Ensure(needed <= (p ? Sum(weights > 0) : count),
           "there are too few items to choose without replacement");
    const Tensor order =
        p ? Apply("ops.argsort", {Exponential(Shape{count}, DType::kFloat64, key) / weights},
                  {int64_t{0}, false})
          : RandomPermutation(count, key);
    picked = Reshape(Narrow(order, 0, 0, needed), shape);
  } else if (p) {
    const Tensor ends = CumulativeSum(weights, 0);
    const Tensor total = Take(ends, -1, 0);
    picked = SearchSorted(ends, Open(shape, key) * total);
  } else {
    picked = Integers(0, count, shape, key);
  }
  return a.rank() == 0 ? picked : Take(a, picked, 0);
}

// A draw for each element of float64 parameters, of which there are one or two.
template <double (*kDraw)(RandomStream&, double, double)>
void AddRejectionSampler(OpTable& table, std::string_view declaration, bool is_discrete = false) {
  const auto type = [](const OpSite& site) {
    RequireInteger(site.operands[0]);
    const TensorSpec& last = site.operands.back();
    if (site.operands[1].dtype != DType::kFloat64 || last.dtype != DType::kFloat64) {
      throw Error("type", "a distribution's parameters must be float64");
    }
    RequireShape(site.dims(1), last.dims);
    return last.With(last.dims);
  };
  const auto kernel = [](const OpSite& site) -> Kernel {
    return {[size = site.result.size(), last = site.operands.size() - 1](const Buffers& buffers) {
      RandomStream stream = StreamOf(buffers);
      for (int64_t i = 0; i < size; ++i) {
        buffers.out<double>()[i] =
            kDraw(stream, buffers.in<double>(1)[i], buffers.in<double>(last)[i]);
      }
    }};
  };
  Primitive primitive{.type = type, .kernel = kernel, .can_fail = Always};
  primitive.piecewise_constant = is_discrete;
  table.AddPrimitive(declaration, std::move(primitive));
}

Tensor Parameter(const Tensor& x, const Shape& shape) {
  return BroadcastTo(AsType(x, DType::kFloat64), shape);
}

// The draws are logarithms, since a small shape gives numbers below any float.
Tensor LogGamma(const Tensor& a, const Shape& shape, const Key& key) {
  return Apply("ops.log_gamma_draw", {key.value, Parameter(a, shape)});
}

Tensor Gamma(const Tensor& a, const OptionalShape& shape, DType dtype, const Key& key) {
  return AsFloats(Exp(LogGamma(a, ShapeFor(shape, a), key)), dtype);
}

Shape CommonShape(const OptionalShape& shape, const Tensor& a, const Tensor& b) {
  if (shape) return *shape;
  const Shape own = ShapeOf(a);
  return BroadcastShapes(own, ShapeOf(b));
}

Tensor Beta(const Tensor& a, const Tensor& b, const OptionalShape& shape, DType dtype,
            const Key& key) {
  const Shape whole = CommonShape(shape, a, b);
  const Tensor first = LogGamma(a, whole, {FoldKey(key.value, 0)});
  return AsFloats(nn::Sigmoid(first - LogGamma(b, whole, {FoldKey(key.value, 1)})), dtype);
}

Tensor Dirichlet(const Tensor& alpha, const OptionalShape& shape, DType dtype, const Key& key) {
  Shape whole = ShapeFor(shape, alpha);
  if (shape) whole.push_back(Dim(alpha, -1));
  return AsFloats(nn::Softmax(LogGamma(alpha, whole, key), -1), dtype);
}

Tensor Poisson(const Tensor& rate, const OptionalShape& shape, const Key& key) {
  return AsType(Apply("ops.poisson", {key.value, Parameter(rate, ShapeFor(shape, rate))}),
                DType::kInt64);
}

Tensor TruncatedNormal(const Tensor& lower, const Tensor& upper, const OptionalShape& shape,
                       DType dtype, const Key& key) {
  const Shape whole = CommonShape(shape, lower, upper);
  return AsFloats(
      Apply("ops.truncated_normal", {key.value, Parameter(lower, whole), Parameter(upper, whole)}),
      dtype);
}

}  // namespace

Tensor FoldKey(const Tensor& key, const Tensor& data) { return Apply("ops.fold_key", {key, data}); }

Tensor RandomUniform(const Key& key, const Shape& shape, DType dtype) {
  const Tensor draws = Draw("ops.uniform", {key.value}, shape, {ComputedDType(dtype)});
  if (!Has16Bits(dtype)) return draws;
  // Rounding to the nearest could give 1.
  const double step = LimitsOf(dtype).epsilon / 2;
  return AsType(Floor(draws / step) * step, dtype);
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

  AddRejectionSampler<DrawLogGamma>(table, "ops.log_gamma_draw(key, a)");
  AddRejectionSampler<DrawPoisson>(table, "ops.poisson(key, rate)", /*is_discrete=*/true);
  AddRejectionSampler<DrawTruncatedNormal>(table, "ops.truncated_normal(key, lower, upper)");

  table.Define("random.uniform(shape=None, dtype=float32, *, low=0.0, high=1.0, key=None)",
               Uniform);
  table.Define("random.normal(shape=None, dtype=float32, *, mean=0.0, std=1.0, key=None)", Normal);
  table.Define("random.truncated_normal(lower, upper, shape=None, dtype=float32, *, key=None)",
               TruncatedNormal);
  table.Define("random.exponential(shape=None, dtype=float32, *, key=None)", Exponential);
  table.Define("random.laplace(shape=None, dtype=float32, *, key=None)", Laplace);
  table.Define("random.gumbel(shape=None, dtype=float32, *, key=None)", Gumbel);
  table.Define("random.gamma(a, shape=None, dtype=float32, *, key=None)", Gamma);
  table.Define("random.beta(a, b, shape=None, dtype=float32, *, key=None)", Beta);
  table.Define("random.dirichlet(alpha, shape=None, dtype=float32, *, key=None)", Dirichlet);
  table.Define("random.integers(low, high, shape=None, *, key=None)", Integers);
  table.Define("random.bernoulli(p=0.5, shape=None, *, key=None)", Bernoulli);
  table.Define("random.poisson(lam, shape=None, *, key=None)", Poisson);
  table.Define("random.categorical(logits, axis=-1, shape=None, *, key=None)", Categorical);
  table.Define("random.choice(a, shape=None, replace=True, p=None, *, key=None)", Choice);
  table.Define("random.permutation(n, *, key=None)", Permutation);
  table.AddSpelling("random.randint", "random.integers");
}

}  // namespace tributary
