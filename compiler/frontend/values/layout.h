#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_LAYOUT_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_LAYOUT_H_

#include "absl/functional/function_ref.h"
#include "compiler/frontend/values/object.h"
#include "compiler/ir/builder.h"

// Moves between Python values and the building blocks that hold them.
namespace tributary::frontend {

struct Packed {
  Annotation annotation() const { return {expr.type(), layout}; }

  ir::Expr expr;
  Layout layout;
};

// Throws if `value` holds anything but data, such as a function.
Packed Pack(const Object& value);
Object Unpack(Interpreter& in, const Layout& layout, const ir::Expr& expr);

// The container that `layout` describes, around `items`.
Object Contain(Interpreter& in, const Layout& layout, Objects items);

// What `value`, such as `float32[3]`, `tuple[A, B]` or a NamedTuple class, says as an annotation.
Annotation ToAnnotation(Interpreter& in, const Object& value);

// `value` made as like `target` as it can be without changing what it means: Python scalars take
// their dtype, dicts their order, containers their kind, and placed structs are zipped or
// unzipped. What cannot be is left for the type check to report.
Object Conform(Interpreter& in, const Object& value, const Annotation& target);

// Conforms and packs. Throws an Error under `code`, saying `what`, unless the result is assignable.
ir::Expr PackAs(Interpreter& in, const Object& value, const Annotation& target, const char* code,
                std::string_view what);

// Traces `body` into a lambda, with the layout of its result. `parameter` may be null.
Packed TraceFunction(Interpreter& in, ir::Builder::ScopeKind kind, const Annotation* parameter,
                     absl::FunctionRef<Object(const Object&)> body);

// `tb.tree_map`: `apply` on corresponding leaves of containers that have the first one's structure.
Object MapTrees(Interpreter& in, const Objects& trees,
                absl::FunctionRef<Object(const Objects&)> apply);
Objects TreeLeaves(Interpreter& in, const Object& tree);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_LAYOUT_H_
