#ifndef TRIBUTARY_COMPILER_FRONTEND_VALUES_GROWN_H_
#define TRIBUTARY_COMPILER_FRONTEND_VALUES_GROWN_H_

#include <optional>
#include <vector>

#include "compiler/frontend/values/object.h"
#include "compiler/ir/builder.h"

// Where two run-time paths give a list different lengths, its items move into a stack that the
// program keeps while it runs. They must then be data of one structure.
namespace tributary::frontend {

// Returns the narrowest type that covers items of both types, if there is one. A Python scalar
// takes the dtype of an array.
std::optional<ir::Type> JoinItemTypes(const ir::Type& a, const ir::Type& b);

// Emits a stack of `type` that has `items`, which are a stack or a struct of the items in order.
ir::Expr ToStack(ir::Builder& builder, const ir::Expr& items, const ir::Type& type);

// A stack holds a copy of an item, so no change to the item's lists and dicts would reach it. This
// forbids such changes, and returns the cells of those containers.
std::vector<CellPtr> FreezeItem(const Object& item);

// Appends to a list, whether it has grown at run time or not.
void Append(Interpreter& in, const List& list, const Object& item);

// Returns an item as the program appended it, from an element of the stack.
Object AsItem(Interpreter& in, const Grown& items, const ir::Expr& element);
// Returns the item at an index, which counts from the end if it is negative.
Object ItemAt(Interpreter& in, const Grown& items, const Tensor& index);

// These are tb.stack and tb.concat, for a list of arrays.
Tensor StackItems(Interpreter& in, const Grown& items);
Tensor ConcatItems(Interpreter& in, const Grown& items, std::optional<int64_t> axis);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_VALUES_GROWN_H_
