#include "compiler/ir/group_totals.h"

#include <algorithm>

#include "base/error.h"
#include "compiler/ir/builder.h"
#include "tensor/core_functions.h"

namespace tributary::ir {
namespace {

bool TellsIfShort(const Type& argument) {
  return argument.is_struct() && argument.elements().size() == 3 &&
         argument.elements()[2] == Type::Struct({});
}

std::vector<std::string> Names(bool tells_if_short) {
  std::vector<std::string> names = {"keys", "rows", "count", "sum", "squares"};
  if (tells_if_short) names.emplace_back("is_short");
  return names;
}

bool IsPair(const Type& type) { return type.is_struct() && type.elements().size() == 2; }

bool HasRank(const Type& type, int rank) {
  return type.is_tensor() && type.spec().rank() == rank && type.spec().ragged_depth == 0;
}

Expr Totals(const Expr& rows, int64_t min_count, bool tells_if_short) {
  const Tensor values = ToTensor(Select(rows, 1));
  std::vector<Expr> keys = Leaves(Select(rows, 0));
  Tensor code = ExpectShape(ToTensor(keys[0]), {Dim(values, 0)});
  for (const Expr& key : std::span(keys).subspan(1)) {
    const Tensors distinct = UniqueInverse(ExpectShape(ToTensor(key), {Dim(values, 0)}));
    code = UniqueInverse(code)[1] * Dim(distinct[0], 0) + distinct[1];
  }
  const Tensors groups = UniqueAll(code);
  const Tensor& group = groups[2];
  const auto total = [&](const Tensor& x) {
    return Scatter(Zeros({Dim(groups[0], 0), Dim(values, 1)}, x.dtype()), group, x, 0, true);
  };
  const Tensor known = ~IsNan(values);
  const Tensor count = total(AsType(known, DType::kInt64));
  const Tensor sum = total(Where(known, values, 0));
  const Tensor gap = Where(known, values - Take(sum / Maximum(count, 1), group, 0), 0);

  const Tensor kept = TruePositions(groups[3] >= min_count);
  for (Expr& key : keys) key = ToExpr(Take(ToTensor(key), Take(groups[1], kept, 0), 0));
  std::vector<Expr> parts = {MakeStruct(keys), ToExpr(Take(groups[3], kept, 0))};
  for (const Tensor& x : {count, sum, total(gap * gap)})
    parts.push_back(ToExpr(Take(Where(count >= min_count, x, 0), kept, 0)));
  if (tells_if_short) {
    const Tensor lost = Sum(groups[3] < min_count) + Sum(Where(count < min_count, count, 0));
    parts.push_back(ToExpr(lost > 0));
  }
  return MakeStruct(std::move(parts), Names(tells_if_short));
}

}  // namespace

Type GroupTotalsType(const Type& argument) {
  const auto fits = [](const Type& rows) {
    const auto is_vector = [](const Type& key) { return HasRank(key, 1); };
    return IsPair(rows) && rows.elements()[0].is_struct() &&
           !rows.elements()[0].elements().empty() &&
           std::ranges::all_of(rows.elements()[0].elements(), is_vector) &&
           HasRank(rows.elements()[1], 2) && rows.elements()[1].spec().dtype == DType::kFloat64;
  };
  if (!(IsPair(argument) || TellsIfShort(argument)) ||
      !argument.elements()[0].is_at(Placement::kClients) ||
      !fits(argument.elements()[0].member()) || !HasRank(argument.elements()[1], 0) ||
      argument.elements()[1].spec().dtype != DType::kInt64) {
    throw Error("type", "expected keys and a float64 matrix at the clients, and a count, not ",
                argument);
  }
  const std::span<const Type> rows = argument.elements()[0].member().elements();
  std::vector<Type> keys;
  for (const Type& key : rows[0].elements())
    keys.push_back(Type::Tensor(key.spec().With({kUnknown})));
  const Dims table = {kUnknown, rows[1].spec().dims[1]};
  const Type numbers = Type::Tensor({DType::kFloat64, table});
  std::vector<Type> parts = {Type::Struct(keys), Type::Tensor({DType::kInt64, {kUnknown}}),
                             Type::Tensor({DType::kInt64, table}), numbers, numbers};
  if (TellsIfShort(argument)) parts.push_back(Type::Scalar(DType::kBool));
  return Type::Placed(Type::Struct(std::move(parts), Names(TellsIfShort(argument))),
                      Placement::kClients);
}

int64_t MinCountOf(const Expr& argument) {
  const Expr count = Select(argument, 1);
  if (const auto* literal = count.As<Literal>()) return literal->value.As<int64_t>();
  throw Error("type", "min_count must be known at compile time, so that a site can check it");
}

size_t KeyCountOf(const Expr& argument) {
  return Select(argument, 0).type().member().elements()[0].elements().size();
}

Expr GroupTotalsFunction(const Expr& argument) {
  Builder builder;
  return builder.Function(Builder::ScopeKind::kLocal, Select(argument, 0).type().member(),
                          [&argument](const Expr& rows) {
                            return Totals(rows, MinCountOf(argument),
                                          TellsIfShort(argument.type()));
                          });
}

}  // namespace tributary::ir
