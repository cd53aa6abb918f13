#include "examples/units/quantity.h"

#include <algorithm>
#include <memory>
#include <set>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/error.h"
#include "tensor/bound_op.h"
#include "tensor/functions.h"

namespace units {
namespace {

using tributary::Error;
using tributary::Tensor;
using tributary::Tensors;

bool IsOneOf(std::string_view name, const std::set<std::string_view>& names) {
  return names.contains(name);
}

// Zero is zero in any unit, and derivative rules use it so.
bool IsPlainZero(const Tensor& x) { return x.is_dense() && !tributary::Any(x).As<bool>(); }

// The unit that all the floating operands share.
Unit CommonUnit(const std::string& op, const Tensors& operands) {
  std::optional<Unit> common;
  for (const Tensor& x : operands) {
    if (!IsFloating(x.dtype()) || IsPlainZero(x)) continue;
    if (common && *common != UnitOf(x))
      throw Error("units", op, " cannot combine ", common->ToString(), " with ",
                  UnitOf(x).ToString());
    common = UnitOf(x);
  }
  return common.value_or(Unit());
}

Unit ResultUnit(const std::string& op, const Tensors& x) {
  if (IsOneOf(op, {"multiply", "ops.matmul"})) return UnitOf(x[0]) * UnitOf(x[1]);
  if (op == "divide") return UnitOf(x[0]) / UnitOf(x[1]);
  if (op == "sqrt") return UnitOf(x[0]).To(0.5);
  if (op == "ops.pow" && x[1].is_dense() && x[1].size() == 1)
    return UnitOf(x[0]).To(x[1].As<double>());
  if (op == "ops.gate") return UnitOf(x[0]);
  const Unit common = CommonUnit(op, x);
  if (IsOneOf(op, {"equal", "isfinite", "isnan", "less", "less_equal", "not_equal", "sign"}))
    return {};
  if (common == Unit() ||
      IsOneOf(op, {"abs",           "add",         "maximum",       "minimum",
                   "negative",      "nn.relu",     "stop_gradient", "subtract",
                   "ops.broadcast", "ops.cast",    "ops.concat",    "ops.expect_shape",
                   "ops.max",       "ops.min",     "ops.narrow",    "ops.permute",
                   "ops.reshape",   "ops.scatter", "ops.sum",       "ops.sum_to_shape",
                   "ops.take",      "ops.where"})) {
    return common;
  }
  throw Error("units", op, " takes pure numbers, not ", common.ToString());
}

}  // namespace

std::string Unit::ToString() const {
  std::string text;
  for (const auto& [symbol, power] : {std::pair{"m", metres}, {"s", seconds}}) {
    if (power != 0) absl::StrAppend(&text, text.empty() ? "" : " ", symbol);
    if (power != 0 && power != 1) absl::StrAppend(&text, "^", power);
  }
  return text.empty() ? "a pure number" : text;
}

tributary::Handled Quantity::Handle(const tributary::BoundOp& call,
                                    tributary::Kinds /*kinds*/) const {
  if (!call.op().primitive) return std::nullopt;
  const Unit unit = ResultUnit(call.name(), call.tensors());
  return call.PassOn()[0] * unit;
}

Tensor operator*(const Tensor& numbers, Unit unit) {
  const Unit product = UnitOf(numbers) * unit;
  const Tensor plain = numbers.kind<Quantity>() ? numbers.Unwrap() : numbers;
  return product == Unit() ? plain : plain.Wrap(std::make_shared<Quantity>(product));
}

Unit UnitOf(const Tensor& x) { return x.kind<Quantity>() ? x.kind<Quantity>()->unit() : Unit(); }

}  // namespace units
