#include "compiler/ir/protection.h"

#include <algorithm>

#include "base/error.h"
#include "compiler/ir/assignability.h"
#include "compiler/ir/blocks.h"

namespace tributary::ir {
namespace {

std::span<const Type> Operands(const Type& argument, size_t count) {
  if (argument.has_secret())
    throw Error("secret-op", "secure sums and differential privacy take no secrets");
  return ArgumentParts(argument, count);
}

void RequireArrays(const Type& type, bool (*fits)(DType), std::string_view kind) {
  for (const Type& leaf : Leaves(type)) {
    if (!leaf.is_tensor() || leaf.spec().ragged_depth > 0 || !fits(leaf.spec().dtype))
      throw Error("type", "expected ", kind, " arrays, not ", leaf);
  }
}

void RequireWords(const Type& type) {
  RequireArrays(type, [](DType dtype) { return dtype == DType::kInt64; }, "int64");
}

const Type& WordsAt(const Type& type, Placement placement) {
  if (!type.is_at(placement)) {
    throw Error("placement", "expected a value at the ",
                placement == Placement::kServer ? "server" : "clients", ", not ", type);
  }
  RequireWords(type.member());
  return type.member();
}

Type Numbered(const Type& argument, Placement placement) {
  const std::span<const Type> operands = Operands(argument, 2);
  WordsAt(operands[0], placement);
  CheckAssignable(Type::Scalar(DType::kInt64), operands[1], "type", "a sum has a number");
  return operands[0];
}

Type WithDType(const Type& type, DType dtype) {
  return MapLeaves(type,
                   [dtype](const Type& leaf) { return Type::Tensor({dtype, leaf.spec().dims}); });
}

// Checks the clips, the rate and, if they are present, the noises.
void CheckSettings(const Type& parts, std::span<const Type> settings) {
  if (!parts.is_struct() || parts.elements().empty())
    throw Error("type", "a contribution is a struct of parts, not ", parts);
  for (size_t i = 0; i < settings.size(); ++i) {
    const Type wanted =
        Type::Tensor({DType::kFloat64, i == 1 ? Dims() : Dims{std::ssize(parts.elements())}});
    if (settings[i] != wanted) throw Error("type", "expected ", wanted, ", not ", settings[i]);
  }
}

// Checks the operands that private_sum and private_contribution have in common, and returns P.
Type Contribution(std::span<const Type> operands, const Type& given) {
  const Type& function = operands[0];
  if (!function.is_function() || function.parameter() == nullptr || !given.is_local() ||
      function.Contains(Type::Kind::kPlaced)) {
    throw Error("type", "expected a local function and its argument, not ", function);
  }
  CheckAssignable(*function.parameter(), given, "type", "the function cannot take this value");
  const Type like = Strong(operands[2]);
  const auto is_wide = [](DType dtype) { return IsFloating(dtype) && !Has16Bits(dtype); };
  RequireArrays(like, is_wide, "float32 or float64");
  RequireArrays(function.result(), is_wide, "float32 or float64");
  if (!Join(like, Strong(function.result())))
    throw Error("type", "a contribution must be ", like, ", not ", function.result());
  CheckSettings(like, operands.subspan(3));
  return like;
}

}  // namespace

Type SecureSumType(const Type& argument) {
  return Type::Placed(WordsAt(argument, Placement::kClients), Placement::kServer);
}
Type MaskType(const Type& argument) { return Numbered(argument, Placement::kClients); }
Type UnmaskType(const Type& argument) { return Numbered(argument, Placement::kServer); }

int64_t SumNumberOf(const Expr& argument) {
  const Expr number = Select(argument, 1);
  if (const auto* literal = number.As<Literal>()) return literal->value.As<int64_t>();
  throw Error("type", "the number of a secure sum must be known at compile time");
}

Type SomeRowsOf(const Type& rows) {
  return MapLeaves(rows, [](const Type& leaf) {
    if (!leaf.is_tensor() || leaf.spec().is_scalar()) {
      throw Error("type", "a private sum at one client is over rows, and ", leaf, " has none")
          .Help("to sum over clients, call it outside tb.federated_map");
    }
    TensorSpec spec = leaf.spec();
    spec.dims[0] = kUnknown;
    return Type::Tensor(spec);
  });
}

Type PrivateSumType(const Type& argument) {
  const std::span<const Type> operands = Operands(argument, 6);
  if (Leaves(operands[1]).empty()) throw Error("type", "the rows of a private sum have no arrays");
  return Contribution(operands, SomeRowsOf(operands[1]));
}

Type PrivateContributionType(const Type& argument) {
  const std::span<const Type> operands = Operands(argument, 5);
  return WithDType(Contribution(operands, operands[1]), DType::kInt64);
}

Type PrivateNoiseType(const Type& argument) {
  const std::span<const Type> operands = Operands(argument, 4);
  RequireWords(operands[0]);
  CheckSettings(operands[0], operands.subspan(1));
  return WithDType(operands[0], DType::kFloat64);
}

}  // namespace tributary::ir
