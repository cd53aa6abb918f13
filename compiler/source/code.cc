#include "compiler/source/code.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "tensor/ops/op.h"
#include "tensor/ragged/kind.h"
#include "tensor/storage/format.h"

namespace tributary::source {
namespace {

// A larger array is written in base64.
constexpr int64_t kMostSpelledOut = 1000;
constexpr size_t kLineLength = 100;

struct Infix {
  std::string_view op;
  std::string_view symbol;
  Precedence precedence;
};

constexpr auto kInfixes = std::to_array<Infix>({
    {"add", "+", Precedence::kSum},
    {"subtract", "-", Precedence::kSum},
    {"multiply", "*", Precedence::kProduct},
    {"divide", "/", Precedence::kProduct},
    {"floor_divide", "//", Precedence::kProduct},
    {"remainder", "%", Precedence::kProduct},
    {"ops.divide_exactly", "/", Precedence::kProduct},
    {"ops.matmul", "@", Precedence::kProduct},
    {"bitwise_and", "&", Precedence::kAnd},
    {"bitwise_or", "|", Precedence::kOr},
    {"bitwise_xor", "^", Precedence::kXor},
    {"bitwise_left_shift", "<<", Precedence::kShift},
    {"bitwise_right_shift", ">>", Precedence::kShift},
    {"equal", "==", Precedence::kComparison},
    {"not_equal", "!=", Precedence::kComparison},
    {"less", "<", Precedence::kComparison},
    {"less_equal", "<=", Precedence::kComparison},
});

std::string DTypeOf(DType dtype) { return absl::StrCat("tb.", dtype); }
std::string PythonTypeOf(DType dtype) {
  return IsFloating(dtype) ? "float" : IsInteger(dtype) ? "int" : "bool";
}

std::string DimsOf(const Dims& dims) {
  std::vector<std::string> items;
  for (const int64_t dim : dims) items.push_back(absl::StrCat(dim));
  return TupleOf(items);
}

std::string Scalar(const std::string& value) { return QuoteText(value); }
std::string Scalar(bool value) { return value ? "True" : "False"; }

template <std::integral T>
std::string Scalar(T value) {
  // The magnitude of the lowest int64 does not fit in an int64.
  return int64_t{value} == std::numeric_limits<int64_t>::min() ? "-9223372036854775807 - 1"
                                                               : absl::StrCat(+value);
}

template <std::floating_point T>
std::string Scalar(T value) {
  if (!std::isfinite(value))
    return absl::StrCat(std::signbit(value) ? "-" : "", std::isnan(value) ? "tb.nan" : "tb.inf");
  // The shortest digits of a float32 are read as a float64 first, which can round them the other
  // way.
  const std::string shortest = FloatRepr(value);
  return static_cast<T>(std::strtod(shortest.c_str(), nullptr)) == value ? shortest
                                                                         : FloatRepr(double{value});
}

// The elements from `next` on, as nested lists of Python scalars.
std::string Elements(const Tensor& x, std::span<const int64_t> dims, int64_t& next) {
  if (dims.empty())
    return VisitDType(x.dtype(), [&]<typename T>() {
      return Scalar(static_cast<Computed<T>>(x.data<T>()[next++]));
    });
  std::vector<std::string> rows(dims[0]);
  for (std::string& row : rows) row = Elements(x, dims.subspan(1), next);
  return absl::StrCat("[", absl::StrJoin(rows, ", "), "]");
}

Code FirstElement(const Tensor& x) {
  int64_t first = 0;
  std::string text = Elements(x, {}, first);
  const Precedence precedence = text[0] != '-'         ? Precedence::kAtom
                                : text.ends_with(" 1") ? Precedence::kSum
                                                       : Precedence::kUnary;
  return {std::move(text), precedence};
}

bool IsUniform(const Tensor& x) {
  if (x.dtype() == DType::kString) return false;
  const std::string_view bytes = x.bytes();
  return bytes.substr(Width(x.dtype())) == bytes.substr(0, bytes.size() - Width(x.dtype()));
}

std::string ArrayOf(const Tensor& x) {
  const std::string dtype = DTypeOf(x.dtype());
  if (x.size() == 0 || IsUniform(x)) {
    const std::string fill = x.size() > 0                  ? FirstElement(x).text
                             : x.dtype() == DType::kString ? "''"
                                                           : "0";
    return absl::StrCat("tb.full(", DimsOf(x.dims()), ", ", fill, ", ", dtype, ")");
  }
  if (x.size() <= kMostSpelledOut || x.dtype() == DType::kString) {
    int64_t next = 0;
    return absl::StrCat("tb.asarray(", Elements(x, x.dims(), next), ", ", dtype, ")");
  }
  const DType stored = PromoteDTypes(x.dtype(), DType::kUint8);
  const std::string array = absl::StrCat("tb.ops.decode('", absl::Base64Escape(x.bytes()), "', ",
                                         AnnotationOf(ir::Type::Tensor({stored, x.dims()})), ")");
  return stored == x.dtype() ? array : absl::StrCat("tb.astype(", array, ", ", dtype, ")");
}

std::string AttributeOf(const Attribute& attribute) {
  return std::visit(
      []<typename T>(const T& value) {
        if constexpr (std::is_same_v<T, Dims>) {
          return DimsOf(value);
        } else if constexpr (std::is_same_v<T, DType>) {
          return DTypeOf(value);
        } else {
          return Scalar(value);
        }
      },
      attribute);
}

// A constant beside an array takes that array's dtype, so it can be a plain number. So can a size.
std::vector<Code> OperandsOf(const ir::OpCall& call,
                             absl::FunctionRef<Code(const ir::Expr&)> write) {
  const Promotion promotion = call.op->primitive->promotion;
  const size_t first = promotion == Promotion::kBranches;
  const size_t arrays = ArrayOperandCount(*call.op, call.operands.size());
  const bool promotes =
      promotion != Promotion::kNone &&
      std::any_of(call.operands.begin() + first, call.operands.begin() + arrays,
                  [](const ir::Expr& x) { return !x.As<ir::Literal>() && !x.type().spec().weak; });
  std::vector<Code> operands;
  for (const ir::Expr& operand : call.operands) {
    const auto* literal = operand.As<ir::Literal>();
    const size_t i = operands.size();
    const bool is_plain =
        literal && literal->value.rank() == 0 && (i >= arrays || (promotes && i >= first));
    operands.push_back(is_plain  ? FirstElement(literal->value)
                       : literal ? LiteralOf(operand)
                                 : write(operand));
  }
  return operands;
}

std::string CallOf(const ir::OpCall& call, const std::vector<Code>& operands) {
  std::vector<std::string> rest;
  rest.reserve(operands.size());
  for (const Code& operand : operands) rest.push_back(operand.text);
  std::vector<std::string> arguments;
  auto attribute = call.attributes.begin();
  for (size_t i = 0; i < call.op->types.size(); ++i) {
    const ArgumentKind kind = call.op->types[i].kind;
    if (kind == ArgumentKind::kTensor) {
      arguments.push_back(rest[0]);
      rest.erase(rest.begin());
    } else {
      arguments.push_back(kind <= ArgumentKind::kShape ? TupleOf(rest)
                                                       : call.op->signature.parameters[i].name +
                                                             "=" + AttributeOf(*attribute++));
    }
  }
  return absl::StrCat("tb.", call.op->name(), "(", absl::StrJoin(arguments, ", "), ")");
}

std::string TakeContainers(const ir::Type& type, const std::string*& next) {
  if (!type.is_struct()) return *next++;
  const auto unnamed = std::ranges::count(type.names(), "");
  const bool is_dict = unnamed <= 1 && unnamed < std::ssize(type.names());
  std::vector<std::string> items;
  for (const ir::Type& element : type.elements()) {
    const std::string key = is_dict ? QuoteText(type.names()[items.size()]) + ": " : "";
    items.push_back(key + TakeContainers(element, next));
  }
  return is_dict ? absl::StrCat("{", absl::StrJoin(items, ", "), "}") : TupleOf(items);
}

// Between brackets, a tuple would be taken for several types.
std::string Generic(std::string_view name, const ir::Type& member) {
  const std::string inner = AnnotationOf(member);
  if (inner[0] != '(') return absl::StrCat(name, "[", inner, "]");
  return absl::StrCat(name, "[tuple[", inner == "()" ? inner : inner.substr(1, inner.size() - 2),
                      "]]");
}

}  // namespace

std::string TupleOf(const std::vector<std::string>& items) {
  return absl::StrCat("(", absl::StrJoin(items, ", "), items.size() == 1 ? ",)" : ")");
}

std::string Wrapped(std::string_view line, size_t indent) {
  // Cuts the line into pieces, at places that are inside a bracket and outside any string.
  std::vector<std::string_view> pieces;
  int depth = 0;
  char quote = 0;
  size_t start = 0;
  for (size_t i = 0; i < line.size() && line[0] != '#'; ++i) {
    const char c = line[i];
    if (quote != 0) {
      i += c == '\\';
      quote = c == quote ? 0 : quote;
      continue;
    }
    if (c == '\'' || c == '"') quote = c;
    depth += absl::StrContains("([{", c) - absl::StrContains(")]}", c);
    if (depth == 0 || c != ' ' || line[i - 1] != ',') continue;
    pieces.push_back(line.substr(start, i - start));
    start = i;
  }
  pieces.push_back(line.substr(start));
  std::string text(indent, ' ');
  size_t line_start = 0;
  for (std::string_view piece : pieces) {
    if (text.size() + piece.size() > line_start + kLineLength && absl::ConsumePrefix(&piece, " ")) {
      line_start = text.size() + 1;
      absl::StrAppend(&text, "\n", std::string(indent + 8, ' '));
    }
    text += piece;
  }
  return text + "\n";
}

std::string InContainers(const ir::Type& type, const std::vector<std::string>& leaves) {
  const std::string* next = leaves.data();
  return TakeContainers(type, next);
}

std::string AnnotationOf(const ir::Type& type) {
  if (type.is_struct()) {
    std::vector<std::string> leaves;
    for (const ir::Type& leaf : ir::Leaves(type)) leaves.push_back(AnnotationOf(leaf));
    return InContainers(type, leaves);
  }
  if (type.is_list())
    return Generic(type.kind() == ir::Type::Kind::kStack ? "tb.ops.Stack" : "tb.Sequence",
                   type.member());
  if (type.is_at(ir::Placement::kServer)) return Generic("tb.Server", type.member());
  if (type.is_at(ir::Placement::kClients)) return Generic("tb.Clients", type.member());
  if (type.is_at(ir::Placement::kAllClients)) return Generic("tb.AllClients", type.member());
  if (type.is_at(ir::Placement::kParty)) {
    std::string text = Generic("tb.Party", type.member());
    return text.insert(text.size() - 1, ", " + QuoteText(type.party()));
  }
  if (!type.is_tensor()) throw Error("unsupported", "a program cannot name the type ", type);
  const TensorSpec& spec = type.spec();
  if (spec.secret) return Generic("tb.Secret", ir::Type::Tensor({spec.dtype, spec.dims}));
  if (spec.ragged_depth > 0)
    return Generic("tb.Ragged", ir::Type::Tensor(ragged::SpecInside(spec)));
  if (spec.weak) return PythonTypeOf(spec.dtype);
  // A bare tb.bool means Python's bool.
  if (spec.is_scalar()) return DTypeOf(spec.dtype) + (spec.dtype == DType::kBool ? "[()]" : "");
  const auto write = [](std::string* text, int64_t dim) {
    absl::StrAppend(text, dim == kUnknown ? "None" : absl::StrCat(dim));
  };
  return absl::StrCat(DTypeOf(spec.dtype), "[", absl::StrJoin(spec.dims, ", ", write), "]");
}

Code LiteralOf(const ir::Expr& literal) {
  if (literal.type().is_list())
    return {absl::StrCat("tb.ops.empty(", AnnotationOf(literal.type()), ")")};
  const Tensor& x = literal.As<ir::Literal>()->value;
  if (x.rank() > 0) return {ArrayOf(x)};
  if (x.weak() || x.dtype() == DType::kString) return FirstElement(x);
  return {absl::StrCat(x.dtype() == DType::kBool ? "tb.asarray" : DTypeOf(x.dtype()), "(",
                       FirstElement(x).text, ")")};
}

Code OpOf(const ir::OpCall& call, absl::FunctionRef<Code(const ir::Expr&)> operand) {
  const std::vector<Code> operands = OperandsOf(call, operand);
  const std::string& name = call.op->name();
  if (name == "negative") return {"-" + operands[0].At(Precedence::kAtom), Precedence::kUnary};
  if (name == "ops.dim")
    return {absl::StrCat(operands[0].At(Precedence::kAtom), ".shape[",
                         AttributeOf(call.attributes[0]), "]")};
  if (name == "ops.cast") {
    const DType dtype = std::get<DType>(call.attributes[0]);
    return {std::get<bool>(call.attributes[1])
                ? absl::StrCat(PythonTypeOf(dtype), "(", operands[0].text, ")")
                : absl::StrCat("tb.astype(", operands[0].text, ", ", DTypeOf(dtype), ")")};
  }
  const auto infix = std::ranges::find(kInfixes, name, &Infix::op);
  if (infix == kInfixes.end()) return {CallOf(call, operands)};
  const TensorSpec& left = call.operands[0].type().spec();
  const bool means_the_same =
      name == "ops.matmul" ? left.rank() == 2 && call.attributes == Attributes{false, false}
      : name == "ops.divide_exactly" ? left.weak && call.operands[1].type().spec().weak
                                     : left.dtype != DType::kString;
  if (!means_the_same) return {CallOf(call, operands)};
  const auto tighter = static_cast<Precedence>(static_cast<int>(infix->precedence) + 1);
  return {
      absl::StrCat(operands[0].At(infix->precedence == Precedence::kComparison ? tighter
                                                                               : infix->precedence),
                   " ", infix->symbol, " ", operands[1].At(tighter)),
      infix->precedence};
}

}  // namespace tributary::source
