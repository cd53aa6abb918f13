

#include <utility>

#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/python/iteration.h"
#include "compiler/frontend/python/operators.h"
#include "compiler/frontend/values/layout.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

Object Functools() {
  Namespace functools;
  functools.Define("partial(func, /, *args, **keywords)", [](Interpreter&, const Objects& a) {
    Arguments given = Spread(a[1], a[2]);
    return Partial{a[0], std::move(given.positional), std::move(given.keywords)};
  });
  functools.Define("reduce(function, iterable, initial=..., /)",
                   [](Interpreter& in, const Objects& a) {
                     return Fold(in, a[1], a[2], [&](const Object& total, const Object& item) {
                       return in.Call(a[0], {{total, item}});
                     });
                   });
  // No function has a name or a docstring to copy.
  functools.Define("wraps(wrapped)", [](Interpreter&, const Objects&) {
    return Builtin{Signature::Parse("decorator(wrapper)"),
                   [](Interpreter&, const Objects& a) { return a[0]; }};
  });
  return std::move(functools).AsModule("functools");
}

Object Typing(const char* name) {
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

Object TupleAnnotation(Interpreter& in, const Objects& elements) {
  return ToAnnotation(in, Tuple{elements});
}

Object SequenceAnnotation(Interpreter& in, const Objects& element) {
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
