#include "compiler/mergeable/form.h"

#include <utility>

#include "base/error.h"
#include "compiler/ir/assignability.h"
#include "compiler/passes/rewriter.h"

namespace tributary::ir {
namespace {

Type ServerPlacedResult(const Type& up_to_merge) {
  if (!up_to_merge.result().is_at(Placement::kServer)) {
    throw Error("up-to-merge-type", "up_to_merge must return one value at the server, not ",
                up_to_merge.result())
        .Help("aggregate the clients' values, and join several results with tb.federated_zip");
  }
  return up_to_merge.result().member();
}

void CheckAfterMergeAccepts(const Type& after_merge, const Type* argument, const Type& merged) {
  const Type at_server = Type::Placed(merged, Placement::kServer);
  const Type given = argument ? Type::Struct({*argument, at_server}) : at_server;
  const char* const rule = argument
                               ? "after_merge must accept up_to_merge's argument and merge's result"
                               : "after_merge must accept merge's result";
  if (after_merge.parameter() == nullptr) {
    throw Error("after-merge-type", rule, ", ", given, ", but its type is ", after_merge);
  }
  try {
    CheckAssignable(*after_merge.parameter(), given, "after-merge-type", rule);
  } catch (Error& error) {
    throw std::move(error).Help(
        argument && argument->is_struct()
            ? "several parameters of up_to_merge arrive as one NamedTuple, with their names"
            : "");
  }
}

bool MovesToServer(const Intrinsic& intrinsic, const Type& type) {
  const Type& from = *type.parameter();
  return intrinsic.id == IntrinsicId::kSubrounds ||
         ((from.Contains(Placement::kClients) || from.Contains(Placement::kAllClients)) &&
          type.result().Contains(Placement::kServer));
}

void CheckNoAggregation(const Expr& after_merge) {
  std::optional<Error> error;
  Visit(after_merge, [&](const Expr& node) {
    const auto* intrinsic = node.As<Intrinsic>();
    if (intrinsic == nullptr || !MovesToServer(*intrinsic, node.type())) return;
    if (!error) {
      error = Error("after-merge-structure",
                    "after_merge must not move values from clients to the server")
                  .At(node.location())
                  .Help(
                      "aggregate in up_to_merge, or write one @tb.computation and let the "
                      "compiler add a stage");
    }
    // A program writes both means as federated_mean.
    const IntrinsicId id =
        intrinsic->id == IntrinsicId::kWeightedMean ? IntrinsicId::kMean : intrinsic->id;
    error->Mark(node.location(), absl::StrCat(Info(id).name, ": ", node.type()));
  });
  if (error) throw Error(*std::move(error));
}

// Secure sums and secrets need the whole cohort, but a part of a form sees one slice or none.
void CheckNotSecure(const Expr& part, const char* code, std::string_view name) {
  Visit(part, [&](const Expr& node) {
    const std::optional<IntrinsicId> id = CalledIntrinsic(node);
    if (!HasTrait(id, trait::kSpansCohort) && !(node == part && node.node().touches_secret)) return;
    throw Error(code, name, " cannot use ",
                id == IntrinsicId::kSecureSum ? "secure sums" : "secrets",
                ", which span the whole cohort")
        .At(node.location())
        .Help("write one @tb.computation in place of tb.mergeable");
  });
}

}  // namespace

MergeableForm::MergeableForm(Expr up_to_merge, Expr merge, Expr after_merge)
    : up_to_merge_(std::move(up_to_merge)),
      merge_(std::move(merge)),
      after_merge_(std::move(after_merge)) {
  CheckNotSecure(up_to_merge_, "up-to-merge-type", "up_to_merge");
  CheckNotSecure(merge_, "merge-type", "merge");
  CheckNotSecure(after_merge_, "after-merge-structure", "after_merge");
  const Type partial =
      Located(up_to_merge_.location(), [&] { return ServerPlacedResult(up_to_merge_.type()); });
  const Type merged =
      Located(merge_.location(), [&] { return CheckMergeFolds(merge_.type(), partial); });
  if (merge_.node().is_federated) {
    throw Error("merge-type",
                "merge runs at the server alone, so it cannot use federated intrinsics")
        .At(merge_.location());
  }
  Located(after_merge_.location(), [&] {
    CheckAfterMergeAccepts(after_merge_.type(), up_to_merge_.type().parameter(), merged);
    CheckNoAggregation(after_merge_);
  });
}

Expr MergeableForm::Emit(Builder& builder, const std::optional<Expr>& argument) const {
  Rewriter rewriter(builder);
  const Expr slice = builder.Function(Builder::ScopeKind::kFederated,
                                      [&] { return rewriter.Inline(up_to_merge_, argument); });
  const Expr merged =
      builder.Call(IntrinsicId::kSubrounds, MakeStruct({slice, merge_}), "up_to_merge");
  return rewriter.Inline(after_merge_, argument ? MakeStruct({*argument, merged}) : merged);
}

Expr MergeableForm::ToComputation() const {
  Builder builder;
  constexpr auto kKind = Builder::ScopeKind::kFederated;
  const Type* const parameter = up_to_merge_.type().parameter();
  if (parameter == nullptr)
    return builder.Function(kKind, [&] { return Emit(builder, std::nullopt); });
  return builder.Function(kKind, *parameter,
                          [&](const Expr& argument) { return Emit(builder, argument); });
}

}  // namespace tributary::ir
