#ifndef TRIBUTARY_COMPILER_SOURCE_CODE_H_
#define TRIBUTARY_COMPILER_SOURCE_CODE_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/ir/expr.h"

// Python expressions for types, constants and ops.
namespace tributary::source {

// Python's operator precedence, from the loosest to the tightest.
enum class Precedence { kComparison, kOr, kXor, kAnd, kShift, kSum, kProduct, kUnary, kAtom };

struct Code {
  // Returns the text, in parentheses if it binds less tightly than `needed`.
  std::string At(Precedence needed) const { return precedence < needed ? "(" + text + ")" : text; }

  std::string text;
  Precedence precedence = Precedence::kAtom;
};

// Indents a statement or a comment and ends it with a newline. A long one is broken over several
// lines where its brackets allow.
std::string Wrapped(std::string_view line, size_t indent);

std::string TupleOf(const std::vector<std::string>& items);
// Writes `leaves`, in order, inside the tuples and dicts that stand for the structs of `type`.
std::string InContainers(const ir::Type& type, const std::vector<std::string>& leaves);

std::string AnnotationOf(const ir::Type& type);
Code LiteralOf(const ir::Expr& literal);
// Writes a call of an op. `operand` writes each operand that is not a literal.
Code OpOf(const ir::OpCall& call, absl::FunctionRef<Code(const ir::Expr&)> operand);

}  // namespace tributary::source

#endif  // TRIBUTARY_COMPILER_SOURCE_CODE_H_
