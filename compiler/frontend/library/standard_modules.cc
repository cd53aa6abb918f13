

#include <utility>

#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/python/iteration.h"
#include "compiler/frontend/python/operators.h"
#include "compiler/frontend/values/layout.h"
#include "tensor/functions.h"

namespace tributary::frontend {
namespace {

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
  // No function has a name or a docstring to copy.
  functools.Define("wraps(wrapped)", [](Interpreter&, const Values&) {
    return Builtin{Signature::Parse("decorator(wrapper)"),
                   [](Interpreter&, const Values& a) { return a[0]; }};
  });
  return std::move(functools).AsModule("functools");
}

Value Typing(const char* name) {
  Namespace typing;
  typing.Define("Sequence()", nullptr, SequenceAnnotation);
  typing.Define("Tuple()", nullptr, TupleAnnotation);
  // NamedTuple is only derived from. The others are for annotations that are never evaluated.
  for (const char* const inert :
       {"NamedTuple()", "Any()", "Callable()", "Dict()", "Iterable()", "List()", "Mapping()",
        "Optional()", "Union()", "Iterator()", "Literal()", "Final()"}) {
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
  modules.Add("math", MathModule());
  modules.Add("typing", Typing("typing"));
  return modules;
}

}  // namespace tributary::frontend
