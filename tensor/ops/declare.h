#ifndef TRIBUTARY_TENSOR_OPS_DECLARE_H_
#define TRIBUTARY_TENSOR_OPS_DECLARE_H_

#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "tensor/autograd/derivative.h"
#include "tensor/ops/batching.h"
#include "tensor/ops/op_table.h"

// What the families share to declare their ops.
namespace tributary {

// Each throws an Error that names the fault.
void RequireSameDType(const OpSite& site);
void RequireFloating(const TensorSpec& spec);
void RequireNumeric(const TensorSpec& spec);
void RequireRank(const TensorSpec& spec, int rank, std::string_view what);
// Requires a rank of two or more.
void RequireMatrices(const TensorSpec& x);
// Requires an int64 of rank zero.
void RequireInteger(const TensorSpec& spec);
// Requires an int64 of rank one, with at least one element.
void RequireOffsets(const TensorSpec& spec);
// Requires an axis of `spec` that is counted from the front, and returns it.
int RequireAxis(const TensorSpec& spec, int64_t axis);
// Requires that the two shapes can be equal.
void RequireShape(const Dims& expected, const Dims& actual);
// Requires an integer, or an array of them, that is known when the program is compiled.
Dims RequireConstantInts(const Tensor& x, std::string_view what);

// Whether `x` is a Python scalar that is known to be `value`, and needs no gradient.
bool IsConstant(const Tensor& x, double value);

// What to divide a secret `x` by before its squares are summed over `axes`, which it keeps. The
// squares could otherwise overflow, and the gradient of their sum fall below a unit. It is a
// constant of at least one, and brings the mean magnitude below `usual`.
Tensor ScaleOfSecret(const Tensor& x, const Axes& axes, double usual);

// The spec to which all operands broadcast. It is a Python scalar if they all are.
TensorSpec ElementwiseResult(const OpSite& site, DType dtype);

inline bool Always(const OpSite& /*site*/) { return true; }
inline bool KeepsSize(const OpSite& site) { return site.result.size() == site.operands[0].size(); }

enum class VectorOp : uint8_t;  // Defined in tensor/cpu/vector_math.h.

// The kernel of a C++ function on one element of each operand.
struct ScalarKernel {
  SpanKernel kernel;
  DType result;
};

template <typename Function, typename... T>
constexpr std::optional<ScalarKernel> ScalarKernelOf() {
  if constexpr (std::is_invocable_v<Function, const T&...>) {
    using Result = std::decay_t<std::invoke_result_t<Function, const T&...>>;
    const SpanKernel kernel = [](const void* const* inputs, void* output, int64_t count) {
      [&]<size_t... kOperand>(std::index_sequence<kOperand...>) {
        const std::tuple in(static_cast<const T*>(inputs[kOperand])...);
        auto* const out = static_cast<Result*>(output);
        for (int64_t i = 0; i < count; ++i) out[i] = Function()(std::get<kOperand>(in)[i]...);
      }(std::index_sequence_for<T...>());
    };
    return ScalarKernel{kernel, DTypeOf<Result>()};
  }
  return std::nullopt;
}

// An element-wise op on operands of one dtype, given as generic lambdas of one or two arguments.
// The op takes the dtypes that the lambda does.
class Elementwise {
 public:
  template <typename Function>
  Elementwise(OpTable& table, std::string_view declaration, Promotion promotion,
              Function /*function*/)
      : table_(table), declaration_(declaration), on_arrays_(Lookup<Function>) {
    primitive_.promotion = promotion;
  }

  // Replaces the function on Python scalars, with one that fails where Python's does.
  template <typename Function>
  Elementwise& OnPythonScalars(Function /*function*/) {
    on_python_scalars_ = Lookup<Function>;
    return *this;
  }
  // Replaces the function on arrays, for the dtypes that have this vector kernel.
  Elementwise& Vectorized(std::optional<VectorOp> vector) {
    vector_ = vector;
    return *this;
  }
  Elementwise& WithTraits(const OpTraits& traits) {
    primitive_.traits = traits;
    return *this;
  }
  // The function throws on some integers.
  Elementwise& FailsOnIntegers();
  Elementwise& FailsAlways() {
    primitive_.can_fail = Always;
    return *this;
  }

  // Each of these adds the op to the table.
  void WithPullback(Pullback pullback);
  void PiecewiseConstant();
  void WithoutDerivative() { Add(); }

 private:
  using Finder = std::optional<ScalarKernel> (*)(DType);

  template <typename Function>
  static std::optional<ScalarKernel> Lookup(DType dtype) {
    return VisitDType(dtype, []<typename T>() {
      const std::optional<ScalarKernel> unary = ScalarKernelOf<Function, T>();
      return unary ? unary : ScalarKernelOf<Function, T, T>();
    });
  }

  void Add();

  OpTable& table_;
  std::string_view declaration_;
  Finder on_arrays_;
  Finder on_python_scalars_ = nullptr;
  std::optional<VectorOp> vector_;
  Primitive primitive_;
};

// An element-wise op on floats, which integers are converted to.
template <typename Function>
void AddFunction(OpTable& table, std::string_view declaration, Function function, Pullback pullback,
                 std::optional<VectorOp> vector = std::nullopt) {
  Elementwise(table, declaration, Promotion::kFloating, function)
      .Vectorized(vector)
      .WithPullback(pullback);
}

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_OPS_DECLARE_H_
