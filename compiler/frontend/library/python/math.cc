#include <limits>
#include <numbers>

#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/python/iteration.h"
#include "compiler/frontend/python/operators.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

Tensor Float(Interpreter& in, const Object& value) {
  RequireTensor(value, "the argument");
  return *Convert(in, value, {.dtype = DType::kFloat64, .weak = true}).As<Tensor>();
}

Tensor Natural(Interpreter& in, const Object& value) {
  const Tensor n = AsIndex(RequireTensor(value, "the argument"));
  in.Check(n >= 0,
           [&] { return JoinText({Text("the argument cannot be negative, but is "), Format(n)}); });
  return n;
}

// Python raises an error where C would return NaN or an infinity for finite arguments.
Tensor Checked(Interpreter& in, std::string_view op, const Objects& arguments) {
  Tensors operands;
  for (const Object& argument : arguments) operands.push_back(Float(in, argument));
  const Tensor y = Apply(op, operands);
  Tensor made_nan = IsNan(y);
  Tensor made_infinite = IsInf(y);
  for (const Tensor& x : operands) {
    made_nan = made_nan & Equal(x, x);
    made_infinite = made_infinite & IsFinite(x);
  }
  in.Check(LogicalNot(made_nan | made_infinite), [&] {
    return JoinText(
        {Text(absl::StrCat("math.", op, " has no finite value at ")), Format(operands[0])});
  });
  return y;
}

// Folds the integers from `start` up to `stop` into a total that starts from one.
Object FoldRange(Interpreter& in, const Tensor& start, const Tensor& stop,
                 absl::FunctionRef<Tensor(const Tensor&, const Tensor&)> step) {
  return Fold(in, Range{start, stop, 1}, Tensor(1), [&](const Object& total, const Object& i) {
    return step(*total.As<Tensor>(), *i.As<Tensor>());
  });
}

void AddIntegerFunctions(Namespace& math) {
  math.Define("factorial(n, /)", [](Interpreter& in, const Objects& a) {
    return FoldRange(in, 1, Natural(in, a[0]) + 1, std::multiplies());
  });
  math.Define("perm(n, k=None, /)", [](Interpreter& in, const Objects& a) {
    const Tensor n = Natural(in, a[0]);
    return FoldRange(in, Maximum(n + 1 - (IsAbsent(a[1]) ? n : Natural(in, a[1])), 0), n + 1,
                     std::multiplies());
  });
  math.Define("comb(n, k, /)", [](Interpreter& in, const Objects& a) {
    const Tensor n = Natural(in, a[0]);
    const Tensor k = Natural(in, a[1]);
    // Cancelling first keeps each step as small as its result.
    const Object ways =
        FoldRange(in, 1, Minimum(k, n - k) + 1, [&](const Tensor& total, const Tensor& i) {
          const Tensor common = Gcd(total, i);
          return FloorDivide(total, common) * FloorDivide(n + 1 - i, FloorDivide(i, common));
        });
    return Where(k > n, 0, *ways.As<Tensor>());
  });
  math.Define("isqrt(n, /)", [](Interpreter& in, const Objects& a) {
    const Tensor n = Natural(in, a[0]);
    // The float's root is never too low, and at most one too high.
    const Tensor root = Cast(Sqrt(n), DType::kInt64, true);
    return root - (root > FloorDivide(n, Maximum(root, 1)));
  });
  for (const bool least_multiple : {false, true}) {
    math.Define(least_multiple ? "lcm(*integers)" : "gcd(*integers)",
                [least_multiple](Interpreter&, const Objects& a) {
                  Tensor total = int{least_multiple};
                  for (const Object& item : *ItemsOf(a[0])) {
                    const Tensor n = AsIndex(RequireTensor(item, "the argument"));
                    total = least_multiple ? Abs(FloorDivide(total, Maximum(Gcd(total, n), 1)) * n)
                                           : Gcd(total, n);
                  }
                  return total;
                });
  }
}

Object IsClose(Interpreter& in, const Objects& a) {
  const Tensor x = Float(in, a[0]);
  const Tensor y = Float(in, a[1]);
  const Tensor relative = (a[2].defined() ? Float(in, a[2]) : 1e-9) * Maximum(Abs(x), Abs(y));
  const Tensor tolerance = Maximum(relative, a[3].defined() ? Float(in, a[3]) : 0.0);
  return Equal(x, y) | (IsFinite(x) & IsFinite(y) & (Abs(x - y) <= tolerance));
}

void AddFloatFunctions(Namespace& math) {
  for (const char* const op :
       {"sqrt", "exp",  "expm1", "log1p", "log2",  "log10", "sin",   "cos", "tan",  "asin",  "acos",
        "atan", "sinh", "cosh",  "tanh",  "asinh", "acosh", "atanh", "erf", "erfc", "lgamma"}) {
    math.Define(absl::StrCat(op, "(x, /)"),
                [op](Interpreter& in, const Objects& a) { return Checked(in, op, a); });
  }
  for (const char* const op : {"atan2", "copysign", "fmod"}) {
    math.Define(absl::StrCat(op, "(x, y, /)"),
                [op](Interpreter& in, const Objects& a) { return Checked(in, op, a); });
  }
  for (const char* const op : {"isnan", "isinf", "isfinite"}) {
    math.Define(absl::StrCat(op, "(x, /)"),
                [op](Interpreter& in, const Objects& a) { return Apply(op, {Float(in, a[0])}); });
  }
  for (const char* const op : {"floor", "ceil", "trunc"}) {
    math.Define(absl::StrCat(op, "(x, /)"), [op](Interpreter& in, const Objects& a) {
      return Convert(in, Apply(op, {RequireTensor(a[0], "the argument")}),
                     {.dtype = DType::kInt64, .weak = true});
    });
  }
  math.Define("log(x, base=e, /)", [](Interpreter& in, const Objects& a) {
    const Tensor natural = Checked(in, "log", {a[0]});
    return a[1].defined() ? natural / Checked(in, "log", {a[1]}) : natural;
  });
  math.Define("fabs(x, /)", [](Interpreter& in, const Objects& a) { return Abs(Float(in, a[0])); });
  math.Define("degrees(x, /)", [](Interpreter& in, const Objects& a) {
    return Float(in, a[0]) * (180 / std::numbers::pi);
  });
  math.Define("radians(x, /)", [](Interpreter& in, const Objects& a) {
    return Float(in, a[0]) * (std::numbers::pi / 180);
  });
  math.Define("exp2(x, /)",
              [](Interpreter& in, const Objects& a) { return Pow(2.0, Float(in, a[0])); });
  math.Define("pow(x, y, /)", [](Interpreter& in, const Objects& a) {
    const Tensor base = Float(in, a[0]);
    return Pow(base, Float(in, a[1]));
  });
  math.Define("hypot(*coordinates)", [](Interpreter& in, const Objects& a) {
    return Fold(in, a[0], Tensor(0.0), [&](const Object& total, const Object& x) {
      return Hypot(*total.As<Tensor>(), Float(in, x));
    });
  });
  math.Define("isclose(a, b, *, rel_tol=1e-09, abs_tol=0.0)", IsClose);
}

}  // namespace

Object MathModule() {
  Namespace math;
  math.Add("pi", Tensor(std::numbers::pi));
  math.Add("tau", Tensor(2 * std::numbers::pi));
  math.Add("e", Tensor(std::numbers::e));
  math.Add("inf", Tensor(std::numeric_limits<double>::infinity()));
  math.Add("nan", Tensor(std::numeric_limits<double>::quiet_NaN()));
  AddFloatFunctions(math);
  AddIntegerFunctions(math);
  math.Define("prod(iterable, /, *, start=1)", [](Interpreter& in, const Objects& a) {
    return Fold(
        in, a[0], a[1].defined() ? a[1] : Tensor(1),
        [&](const Object& total, const Object& item) { return ApplyBinary(in, "*", total, item); });
  });
  return std::move(math).AsModule("math");
}

}  // namespace tributary::frontend
