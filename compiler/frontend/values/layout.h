#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_LAYOUT_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_LAYOUT_H_

#include "absl/functional/function_ref.h"
#include "compiler/frontend/values/object.h"
#include "compiler/ir/builder.h"

// Converts between Python objects and the building blocks that hold their data.
namespace tributary::frontend {

struct Packed {
  Annotation annotation() const { return {expr.type(), layout}; }

  ir::Expr expr;
  Layout layout;
};

// Throws if `value` holds anything but data, such as a function.
Packed Pack(const Object& value);
Object Unpack(Interpreter& in, const Layout& layout, const ir::Expr& expr);

// Builds the container that `layout` describes, with `items` in it.
Object Contain(Interpreter& in, const Layout& layout, Objects items);

// Reads `value` as an annotation, such as `float32[3]`, `tuple[A, B]` or a NamedTuple class.
Annotation ToAnnotation(Interpreter& in, const Object& value);

// Converts `value` towards `target` as far as its meaning allows. Python scalars take the target's
// dtype, dicts its order and containers its kind, and placed structs are zipped or unzipped. Any
// remaining difference is left for the type check to report.
Object Conform(Interpreter& in, const Object& value, const Annotation& target);

// Calls Conform and then Pack. Throws an Error with `code` and the text `what` unless the result is
// assignable to `target`.
ir::Expr PackAs(Interpreter& in, const Object& value, const Annotation& target, const char* code,
                std::string_view what);

// Traces `body` into a lambda, with the layout of its result. `parameter` may be null.
Packed TraceFunction(Interpreter& in, ir::Builder::ScopeKind kind, const Annotation* parameter,
                     absl::FunctionRef<Object(const Object&)> body);

// Implements `tb.tree_map`: calls `apply` on the corresponding leaves of `trees`, which must all
// have the structure of the first.
Object MapTrees(Interpreter& in, const Objects& trees,
                absl::FunctionRef<Object(const Objects&)> apply);
// Like MapTrees for one level alone, so `apply` gets the corresponding items of the containers.
Object MapChildren(Interpreter& in, const Objects& trees,
                   absl::FunctionRef<Object(const Objects&)> apply);
Objects TreeLeaves(Interpreter& in, const Object& tree);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_LAYOUT_H_
