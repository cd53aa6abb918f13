#include <algorithm>
#include <limits>

#include "compiler/frontend/calls/op_call.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"

namespace tributary::frontend {
namespace {

// Returns the spec of an array or a Python scalar. For a dtype, it returns the spec of a scalar.
TensorSpec SpecOf(const Object& value) {
  return value.As<Tensor>() ? value.As<Tensor>()->spec()
                            : TensorSpec{RequireDType(value, "the argument")};
}

Native Describing(bool floating) {
  return [floating](Interpreter&, const Objects& a) {
    const DType dtype = SpecOf(a[0]).dtype;
    if (!(floating ? IsFloating : IsInteger)(dtype))
      throw Error("type", dtype, " is not ", floating ? "a floating" : "an integer", " dtype");
    Namespace info;
    info.Add("dtype", AsDType(dtype));
    info.Add("bits", Tensor(static_cast<int>(8 * Width(dtype))));
    if (floating) {
      const FloatLimits limits = LimitsOf(dtype);
      info.Add("min", Tensor(-limits.max));
      info.Add("max", Tensor(limits.max));
      info.Add("eps", Tensor(limits.epsilon));
      for (const char* const name : {"smallest_normal", "tiny"})
        info.Add(name, Tensor(limits.smallest_normal));
    }
    VisitDType(dtype, [&]<typename T>() {
      if constexpr (std::is_integral_v<T>) {
        info.Add("min", Tensor(+std::numeric_limits<T>::lowest()));
        info.Add("max", Tensor(+std::numeric_limits<T>::max()));
      }
    });
    return std::move(info).AsModule(absl::StrCat("the limits of ", dtype));
  };
}

bool IsOfKind(DType dtype, const Object& kind) {
  if (!kind.As<Str>()) return dtype == RequireDType(kind, "a kind");
  const std::string& name = kind.As<Str>()->text;
  if (name == "bool") return dtype == DType::kBool;
  if (name == "signed integer") return IsInteger(dtype) && dtype != DType::kUint8;
  if (name == "unsigned integer") return dtype == DType::kUint8;
  if (name == "integral") return IsInteger(dtype);
  if (name == "real floating") return IsFloating(dtype);
  if (name == "numeric") return IsNumeric(dtype);
  if (name == "complex floating") return false;
  throw Error("call", "\"", name, "\" is not a kind of dtype")
      .Help(
          "the kinds are bool, signed integer, unsigned integer, integral, real floating and "
          "numeric");
}

}  // namespace

void AddDTypes(Namespace& tb) {
  for (const DType dtype : kAllDTypes) tb.Add(std::string(Name(dtype)), AsDType(dtype));
  tb.Define("finfo(type, /)", Describing(true));
  tb.Define("iinfo(type, /)", Describing(false));
  tb.Define("isdtype(dtype, kind)", [](Interpreter&, const Objects& a) {
    const DType dtype = RequireDType(a[0], "dtype");
    return Tensor::Bool(std::ranges::any_of(
        OneOrMany(a[1]), [dtype](const Object& kind) { return IsOfKind(dtype, kind); }));
  });
  tb.Define("result_type(first, /, *others)", [](Interpreter&, const Objects& a) {
    TensorSpec common = SpecOf(a[0]);
    for (const Object& other : *ItemsOf(a[1])) {
      common.dtype = CommonDType(common, SpecOf(other));
      common.weak &= SpecOf(other).weak;
    }
    return AsDType(common.dtype);
  });
  // The standard promotes only among integers, and among floats.
  tb.Define("can_cast(from_, to, /)", [](Interpreter&, const Objects& a) {
    const DType from = SpecOf(a[0]).dtype;
    const DType to = RequireDType(a[1], "to");
    return Tensor::Bool(ClassOf(from) == ClassOf(to) && PromotesTo(from, to));
  });
}

}  // namespace tributary::frontend
