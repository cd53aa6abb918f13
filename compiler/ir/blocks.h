#ifndef TRIBUTARY_COMPILER_IR_BLOCKS_H_
#define TRIBUTARY_COMPILER_IR_BLOCKS_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "compiler/ir/expr.h"

// These functions make the IR's nodes, which are called building blocks. Each one infers the type
// of its node, and throws an Error if the node is ill-typed. Nothing else creates a node, so they
// are also the verifier's typing rules.
namespace tributary::ir {

Expr MakeReference(std::string name, Type type, const Location& at = {});
// Makes a pattern of new variables for a value of `type`.
Expr MakePattern(const std::string& name, const Type& type, const Location& at = {});
Expr MakeSelection(Expr source, int64_t index, const Location& at = {});
Expr MakeStruct(std::vector<Expr> elements, std::vector<std::string> names = {},
                const Location& at = {});
Expr MakeLambda(std::optional<Expr> parameter, Expr body, const Location& at = {});
// Returns `lambda` as a memoized function (see Lambda::name). `name` must not be empty.
Expr MakeMemoizedFunction(std::string name, const Expr& lambda);
Expr MakeCall(Expr function, std::optional<Expr> argument, const Location& at = {});
Expr MakeBlock(std::vector<Binding> bindings, Expr result, const Location& at = {});
Expr MakeLiteral(Tensor value, const Location& at = {});
Expr MakeEmptyList(Type type, const Location& at = {});
Expr MakeData(Data::Source source, const Location& at = {});
bool IsData(const Expr& node, Data::Source source);
// The error for code that reads kClient or kStaleness where there is no client.
Error OnlyAtClients(Data::Source source);
Expr MakeParameter(std::string name, DType dtype, const Location& at = {});
Expr MakeAsset(std::shared_ptr<Asset> asset, const Location& at = {});
Expr MakeIntrinsic(IntrinsicId id, const Type& parameter, const Location& at = {});
Expr MakeIntrinsicCall(IntrinsicId id, Expr argument, const Location& at = {});
Expr MakeOp(const Op& op, std::vector<Expr> operands, Attributes attributes,
            const Location& at = {});
Expr MakeIf(Expr condition, Expr then_branch, Expr else_branch, const Location& at = {});
Expr MakeWhile(Expr condition, Expr body, Expr initial, const Location& at = {});

// Returns an element of a struct. If `source` is a Struct node, that is its child. Otherwise it is
// a new Selection.
Expr Select(const Expr& source, int64_t index);
// Flattens nested structs into their leaves, in order.
std::vector<Expr> Leaves(const Expr& expr);
// The inverse of Leaves. Arranges `leaves` into structs with the nesting and names of `shape`.
Expr Assemble(const Type& shape, std::span<const Expr> leaves);

bool IsMemoizedFunction(const Expr& expr);
// Returns the intrinsic that `expr` calls, or nothing if it is not a call of an intrinsic.
std::optional<IntrinsicId> CalledIntrinsic(const Expr& expr);
// Requires a call with an argument.
const Expr& ArgumentOf(const Expr& call);
// Requires a lambda with a parameter.
const Expr& ParameterOf(const Expr& lambda);
// These return the bindings and the result of a lambda's body, even if the body is not a Block.
std::span<const Binding> BindingsOf(const Expr& lambda);
const Expr& ResultOf(const Expr& lambda);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_BLOCKS_H_
