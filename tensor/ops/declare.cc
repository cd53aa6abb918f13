#include "tensor/ops/declare.h"

#include <algorithm>

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/cpu/vector_math.h"
#include "tensor/ops/secrecy.h"

namespace tributary {

void RequireSameDType(const OpSite& site) {
  for (const TensorSpec& operand : site.operands) {
    if (operand.dtype != site.operands[0].dtype) {
      throw Error("type", site.operands[0], " and ", operand, " must have the same dtype");
    }
  }
}

void RequireFloating(const TensorSpec& spec) {
  if (!IsFloating(spec.dtype)) {
    throw Error("type", "expected a floating array, not ", spec)
        .Help("convert it with tb.astype(x, float32)");
  }
}

void RequireNumeric(const TensorSpec& spec) {
  if (!IsNumeric(spec.dtype)) throw Error("type", "expected numbers, not ", spec);
}

void RequireRank(const TensorSpec& spec, int rank, std::string_view what) {
  if (spec.rank() != rank) throw Error("shape", what, " must have rank ", rank, ", but is ", spec);
}

void RequireMatrices(const TensorSpec& x) {
  if (x.rank() < 2) throw Error("shape", "expected a matrix, or a batch of them, not ", x);
}

void RequireInteger(const TensorSpec& spec) {
  if (spec.dtype != DType::kInt64 || !spec.is_scalar()) {
    throw Error("type", "expected an integer, not ", spec);
  }
}

void RequireOffsets(const TensorSpec& spec) {
  if (spec.dtype != DType::kInt64 || spec.rank() != 1 || spec.dims[0] == 0)
    throw Error("ragged", "offsets are one or more integers in a line, not ", spec);
}

int RequireAxis(const TensorSpec& spec, int64_t axis) {
  if (axis < 0) throw Error("shape", "a primitive's axis cannot be negative");
  return NormalAxis(axis, spec.rank());
}

void RequireShape(const Dims& expected, const Dims& actual) {
  if (!CanUnify(expected, actual)) {
    throw Error("shape", "expected the shape ", ToString(expected), ", not ", ToString(actual));
  }
}

Dims RequireConstantInts(const Tensor& x, std::string_view what) {
  if (IsSecret(x)) throw SecretLeak(what);
  if (!x.is_dense())
    throw Error("not-constant", what, " must be known when the program is compiled");
  if (x.size() == 0) return {};
  if (!IsInteger(x.dtype())) throw Error("type", what, " must be integers, not ", x.spec());
  Dims integers;
  VisitDType(x.dtype(), [&]<typename T>() {
    if constexpr (std::is_integral_v<T>) integers.assign(x.data<T>(), x.data<T>() + x.size());
  });
  return integers;
}

Tensor ScaleOfSecret(const Tensor& x, const Axes& axes, double usual) {
  return 1 + Mean(Abs(StopGradient(x)), axes, true) / usual;
}

bool IsConstant(const Tensor& x, double value) {
  return x.weak() && x.is_dense() && !x.requires_grad() && x.As<double>() == value;
}

TensorSpec ElementwiseResult(const OpSite& site, DType dtype) {
  TensorSpec result{.dtype = dtype, .weak = true};
  for (const TensorSpec& operand : site.operands) {
    result.dims = Broadcast(result.dims, operand.dims);
    result.weak &= operand.weak;
  }
  return result;
}

Elementwise& Elementwise::FailsOnIntegers() {
  primitive_.can_fail = [](const OpSite& site) {
    return site.result.weak || IsInteger(site.result.dtype);
  };
  return *this;
}

void Elementwise::WithPullback(Pullback pullback) {
  primitive_.pullback = pullback;
  primitive_.pushforward = Diagonal;
  Add();
}

void Elementwise::PiecewiseConstant() {
  primitive_.piecewise_constant = true;
  Add();
}

void Elementwise::Add() {
  const std::string_view name = declaration_.substr(0, declaration_.find('('));
  primitive_.type = [name, find = on_arrays_](const OpSite& site) {
    RequireSameDType(site);
    const std::optional<ScalarKernel> found = find(site.operands[0].dtype);
    if (!found) throw Error("type", name, " is not defined on ", site.operands[0]);
    return ElementwiseResult(site, found->result);
  };
  primitive_.span = [find = on_arrays_, python = on_python_scalars_,
                     vector_op = vector_](const OpSite& site) {
    const DType dtype = site.operands[0].dtype;
    if (site.result.weak) return (python && python(dtype) ? python : find)(dtype)->kernel;
    const SpanKernel vector = vector_op ? FindVectorKernel(*vector_op, dtype) : nullptr;
    return vector != nullptr ? vector : find(dtype)->kernel;
  };
  if (on_python_scalars_ != nullptr && primitive_.can_fail == nullptr) {
    primitive_.can_fail = [](const OpSite& site) { return site.result.weak; };
  }
  table_.AddPrimitive(declaration_, std::move(primitive_));
}

}  // namespace tributary
