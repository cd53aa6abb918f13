#ifndef TRIBUTARY_COMPILER_IR_BLOCKS_H_
#define TRIBUTARY_COMPILER_IR_BLOCKS_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/ir/expr.h"

// Makes building blocks. Each function works out the type, and throws an Error if there is none.
// Nothing else creates a node, so these are also the verifier's typing rules.
namespace tributary::ir {

Expr MakeReference(std::string name, Type type, const Location& at = {});
// A pattern of new variables for a value of `type`.
Expr MakePattern(const std::string& name, const Type& type, const Location& at = {});
Expr MakeSelection(Expr source, int64_t index, const Location& at = {});
Expr MakeStruct(std::vector<Expr> elements, std::vector<std::string> names = {},
                const Location& at = {});
Expr MakeLambda(std::optional<Expr> parameter, Expr body, const Location& at = {});
// `lambda` as a shared function. `name` must not be empty.
Expr MakeMemoizedFunction(std::string name, const Expr& lambda);
Expr MakeCall(Expr function, std::optional<Expr> argument, const Location& at = {});
Expr MakeBlock(std::vector<Binding> bindings, Expr result, const Location& at = {});
Expr MakeLiteral(Tensor value, const Location& at = {});
Expr MakeEmptyList(Type type, const Location& at = {});
Expr MakeData(Data::Source source, const Location& at = {});
Expr MakeParameter(std::string name, DType dtype, const Location& at = {});
Expr MakeIntrinsic(IntrinsicId id, const Type& parameter, const Location& at = {});
Expr MakeIntrinsicCall(IntrinsicId id, Expr argument, const Location& at = {});
Expr MakeOp(const Op& op, std::vector<Expr> operands, Attributes attributes,
            const Location& at = {});
Expr MakeIf(Expr condition, Expr then_branch, Expr else_branch, const Location& at = {});
Expr MakeWhile(Expr condition, Expr body, Expr initial, const Location& at = {});

// An element of a struct: the element itself if the struct is written out, else a Selection.
Expr Select(const Expr& source, int64_t index);
// The ends of nested structs, in order.
std::vector<Expr> Leaves(const Expr& expr);
// The inverse: `leaves` inside the structs, and under the names, of `shape`.
Expr Assemble(const Type& shape, std::span<const Expr> leaves);

bool IsMemoizedFunction(const Expr& expr);
// The intrinsic that `expr` calls, if it is such a call.
std::optional<IntrinsicId> CalledIntrinsic(const Expr& expr);
// Requires a call with an argument.
const Expr& ArgumentOf(const Expr& call);
// Requires a lambda with a parameter.
const Expr& ParameterOf(const Expr& lambda);
// The bindings and the result of a lambda's body, whether or not that is a Block.
std::span<const Binding> BindingsOf(const Expr& lambda);
const Expr& ResultOf(const Expr& lambda);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_BLOCKS_H_
