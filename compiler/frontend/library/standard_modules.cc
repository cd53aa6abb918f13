#include <limits>
#include <numbers>
#include <utility>

#include "compiler/frontend/interpreter.h"
#include "compiler/frontend/iteration.h"
#include "compiler/frontend/layout.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/operators.h"
#include "tensor/functions.h"

namespace tributary::frontend {
namespace {

Tensor Float(Interpreter& in, const Value& value) {
  RequireTensor(value, "the argument");
  return *Convert(in, value, {.dtype = DType::kFloat64, .weak = true}).As<Tensor>();
}

// Python raises an error where C would return NaN or an infinity for a finite argument.
Tensor Checked(Interpreter& in, std::string_view op, const Value& argument) {
  const Tensor x = Float(in, argument);
  const Tensor y = Apply(op, {x});
  const Tensor made_nan = Apply("isnan", {y}) & Equal(x, x);
  const Tensor made_infinite = Apply("isinf", {y}) & Apply("isfinite", {x});
  in.Check(LogicalNot(made_nan | made_infinite), [&] {
    return JoinText({Text(absl::StrCat("math.", op, " has no finite value at ")), Format(x)});
  });
  return y;
}

Value Math() {
  Namespace math;
  math.Add("pi", Tensor(std::numbers::pi));
  math.Add("tau", Tensor(2 * std::numbers::pi));
  math.Add("e", Tensor(std::numbers::e));
  math.Add("inf", Tensor(std::numeric_limits<double>::infinity()));
  math.Add("nan", Tensor(std::numeric_limits<double>::quiet_NaN()));
  for (const char* const op :
       {"sqrt", "exp", "expm1", "log1p", "log2", "log10", "sin", "cos", "tan", "tanh", "erf"}) {
    math.Define(absl::StrCat(op, "(x, /)"),
                [op](Interpreter& in, const Values& a) { return Checked(in, op, a[0]); });
  }
  for (const char* const op : {"isnan", "isinf", "isfinite"}) {
    math.Define(absl::StrCat(op, "(x, /)"),
                [op](Interpreter& in, const Values& a) { return Apply(op, {Float(in, a[0])}); });
  }
  for (const char* const op : {"floor", "ceil", "trunc"}) {
    math.Define(absl::StrCat(op, "(x, /)"), [op](Interpreter& in, const Values& a) {
      return Convert(in, Apply(op, {RequireTensor(a[0], "the argument")}),
                     {.dtype = DType::kInt64, .weak = true});
    });
  }
  math.Define("log(x, base=e, /)", [](Interpreter& in, const Values& a) {
    const Tensor natural = Checked(in, "log", a[0]);
    return a[1].defined() ? natural / Checked(in, "log", a[1]) : natural;
  });
  math.Define("fabs(x, /)", [](Interpreter& in, const Values& a) { return Abs(Float(in, a[0])); });
  math.Define("pow(x, y, /)", [](Interpreter& in, const Values& a) {
    const Tensor base = Float(in, a[0]);
    return Pow(base, Float(in, a[1]));
  });
  math.Define("prod(iterable, /, *, start=1)", [](Interpreter& in, const Values& a) {
    return Fold(
        in, a[0], a[1].defined() ? a[1] : Tensor(1),
        [&](const Value& total, const Value& item) { return ApplyBinary(in, "*", total, item); });
  });
  return std::move(math).AsModule("math");
}

Value Functools() {
  Namespace functools;
  functools.Define("partial(func, /, *args, **keywords)", [](Interpreter&, const Values& a) {
    Arguments given = Spread(a[1], a[2]);
    return Partial{a[0], std::move(given.positional), std::move(given.keywords)};
  });
  functools.Define("reduce(function, iterable, initial=..., /)",
                   [](Interpreter& in, const Values& a) {
                     return Fold(in, a[1], a[2], [&](const Value& total, const Value& item) {
                       return in.Call(a[0], {{total, item}});
                     });
                   });
  return std::move(functools).AsModule("functools");
}

Value Typing(const char* name) {
  Namespace typing;
  typing.Define("Sequence()", nullptr, SequenceAnnotation);
  typing.Define("Tuple()", nullptr, TupleAnnotation);
  // NamedTuple is only derived from. The others are for annotations that are never evaluated.
  for (const char* const inert : {"NamedTuple()", "Any()", "Callable()", "Dict()", "Iterable()",
                                  "List()", "Mapping()", "Optional()", "Union()"}) {
    typing.Define(inert, nullptr);
  }
  return std::move(typing).AsModule(name);
}

}  // namespace

Value TupleAnnotation(Interpreter& in, const Values& elements) {
  return ToAnnotation(in, Tuple{elements});
}

Value SequenceAnnotation(Interpreter& in, const Values& element) {
  if (element.size() != 1) throw Error("type", "a Sequence has one type of element");
  const Annotation member = ToAnnotation(in, element[0]);
  return Annotation{ir::Type::Sequence(member.type), {Layout::Kind::kOpaque, {member.layout}}};
}

Namespace StandardModules() {
  Namespace future;
  future.Add("annotations", None{});
  Namespace collections;
  collections.Add("abc", Typing("collections.abc"));

  Namespace modules;
  modules.Add("__future__", std::move(future).AsModule("__future__"));
  modules.Add("collections", std::move(collections).AsModule("collections"));
  modules.Add("functools", Functools());
  modules.Add("math", Math());
  modules.Add("typing", Typing("typing"));
  return modules;
}

}  // namespace tributary::frontend
