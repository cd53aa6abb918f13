#include "compiler/ir/intrinsics.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "compiler/ir/assignability.h"
#include "compiler/ir/cells.h"
#include "compiler/ir/group_totals.h"
#include "compiler/ir/protection.h"
#include "compiler/ir/secrets.h"
#include "tensor/ops/secrecy.h"

namespace tributary::ir {
namespace {

bool IsAtClients(const Type& type) {
  return type.is_at(Placement::kClients) || type.is_at(Placement::kAllClients);
}

const Type& MemberAtClients(const Type& type) {
  if (IsAtClients(type)) return type.member();
  throw Error("placement", "expected a value at the clients, not ", type)
      .Help(type.is_at(Placement::kParty) ? "a party's value leaves it through tb.secret.share"
                                          : "");
}

Type AtServer(const Type& member) { return Type::Placed(member, Placement::kServer); }

// The result of calling a local function on `argument`, or on nothing if that is null.
const Type& Applied(const Type& function, const Type* argument) {
  if (!function.is_function() || (function.parameter() == nullptr) != (argument == nullptr) ||
      function.Contains(Type::Kind::kPlaced)) {
    throw Error("type", "expected a local function with ", argument ? "one" : "no",
                " parameter, not ", function);
  }
  if (argument != nullptr) {
    CheckAssignable(*function.parameter(), *argument, "type",
                    "the function cannot take this value");
  }
  return function.result();
}

Type Broadcast(const Type& value) {
  if (!value.is_at(Placement::kServer)) {
    throw Error("placement", "only a value at the server can be broadcast, not ", value)
        .Help(value.is_local() ? "place it first with tb.federated_value(x, tb.SERVER)" : "");
  }
  return Type::Placed(value.member(), Placement::kAllClients);
}

Type Map(const Type& argument) {
  const std::span<const Type> parts = ArgumentParts(argument, 2);
  if (parts[1].is_at(Placement::kParty))
    return Type::Placed(Applied(parts[0], &parts[1].member()), Placement::kParty, parts[1].party());
  const bool at_server = parts[1].is_at(Placement::kServer);
  const Type& member = at_server ? parts[1].member() : MemberAtClients(parts[1]);
  return Type::Placed(Applied(parts[0], &member),
                      at_server ? Placement::kServer : Placement::kClients);
}

Type Cells(const Type& argument) {
  const std::span<const Type> parts = ArgumentParts(argument, 4);
  const Type& member = MemberAtClients(parts[0]);
  const Type counts =
      Type::Struct({Type::Tensor({DType::kInt64, {kUnknown}}), Type::Scalar(DType::kInt64)});
  CheckAssignable(counts, Applied(parts[1], &member), "type",
                  "the cells are a vector of counts, and the least that each may be");
  CheckAssignable(Type::Struct({Type::Scalar(DType::kString), Type::Scalar(DType::kBool)}),
                  Type::Struct({parts[2], parts[3]}), "type",
                  "cells have a kind, and are pooled or not");
  return Type::Placed(member, Placement::kClients);
}

Type Members(const Type& type) {
  return MapLeaves(type, [](const Type& leaf) { return leaf.member(); });
}

Type Zip(const Type& values) {
  const std::vector<Type> leaves = Leaves(values);
  const auto at_server = [](const Type& leaf) { return leaf.is_at(Placement::kServer); };
  if (std::ranges::all_of(leaves, at_server)) return AtServer(Members(values));
  if (values.has_secret()) throw SecretLeak("a value at the server or at a client");
  const auto party =
      std::ranges::find_if(leaves, [](const Type& leaf) { return leaf.is_at(Placement::kParty); });
  const auto is_there = [&party](const Type& leaf) {
    return IsAtClients(leaf) || (leaf.is_at(Placement::kParty) && leaf.party() == party->party());
  };
  if (party != leaves.end() && std::ranges::all_of(leaves, is_there))
    return Type::Placed(Members(values), Placement::kParty, party->party());
  if (!std::ranges::all_of(leaves, IsAtClients)) {
    throw Error("placement", "these values are not all at one placement: ", values)
        .Help(party == leaves.end() || values.Contains(Placement::kServer)
                  ? "a server value reaches the clients through tb.federated_broadcast"
                  : "the values of two parties meet as secrets, after tb.secret.share");
  }
  return Type::Placed(Members(values), values.Contains(Placement::kClients)
                                           ? Placement::kClients
                                           : Placement::kAllClients);
}

Type Aggregate(const Type& argument) {
  const std::span<const Type> parts = ArgumentParts(argument, 5);
  const Type& accumulate = parts[2];
  if (!accumulate.is_function() || accumulate.parameter() == nullptr) {
    throw Error("type", "accumulate must be a function of two values, not ", accumulate);
  }
  const Type total = Strong(ArgumentParts(*accumulate.parameter(), 2)[0]);
  const Type step = Type::Struct({total, MemberAtClients(parts[0])});
  const Type pair = Type::Struct({total, total});
  CheckAssignable(total, parts[1], "type", "zero is not an accumulator");
  CheckAssignable(total, Applied(accumulate, &step), "type",
                  "accumulate must return an accumulator");
  CheckAssignable(total, Applied(parts[3], &pair), "type", "merge must return an accumulator");
  return AtServer(Applied(parts[4], &total));
}

// The type of a sum, an extreme or a mean of values of type `member`.
Type Combined(const Type& member, bool mean) {
  return MapLeaves(member, [mean](const Type& leaf) {
    if (!leaf.is_tensor() || leaf.spec().dtype == DType::kString) {
      throw Error("type", "only numbers can be aggregated this way, not ", leaf);
    }
    TensorSpec spec = leaf.spec();
    if (mean && !IsFloating(spec.dtype)) spec.dtype = DType::kFloat64;
    return Type::Tensor(spec);
  });
}

Type Extreme(const Type& value) { return AtServer(Combined(MemberAtClients(value), false)); }
Type Mean(const Type& value) { return AtServer(Combined(MemberAtClients(value), true)); }

Type Sum(const Type& value) {
  Type result = Extreme(value);
  for (const Type& leaf : Leaves(result.member())) {
    if (leaf.spec().dtype != DType::kBool) continue;
    throw Error("type", "a sum keeps its dtype, so it cannot add the booleans in ", value)
        .Help("count them as integers, with tb.astype(x, int64)");
  }
  return result;
}

Type WeightedMean(const Type& argument) {
  const std::span<const Type> parts = ArgumentParts(argument, 2);
  const Type& weight = MemberAtClients(parts[1]);
  if (!weight.is_tensor() || !weight.spec().is_scalar() || weight.spec().dtype == DType::kString) {
    throw Error("type", "a client's weight must be one number, not ", weight);
  }
  return Mean(parts[0]);
}

Type Subrounds(const Type& argument) {
  const std::span<const Type> parts = ArgumentParts(argument, 2);
  if (!parts[0].is_function() || parts[0].parameter() != nullptr ||
      !parts[0].result().is_at(Placement::kServer)) {
    throw Error("up-to-merge-type", "expected ( -> U@SERVER), not ", parts[0]);
  }
  // Inlining can narrow the result that a merge declared, which must still cover a lone partial.
  const Type& partial = parts[0].result().member();
  if (!parts[1].is_function())
    throw Error("merge-type", "merge must be a function, not ", parts[1]);
  const Type result = Join(partial, parts[1].result()).value_or(parts[1].result());
  const Type* const pair = parts[1].parameter();
  return AtServer(
      CheckMergeFolds(Type::Function(pair ? std::optional(*pair) : std::nullopt, result), partial));
}

Type RequireList(const Type& type) {
  if (!type.is_list()) throw Error("type", "expected a sequence, not ", type);
  return type;
}

Type Push(const Type& argument) {
  const std::span<const Type> parts = ArgumentParts(argument, 2);
  const std::optional<Type> element = Join(RequireList(parts[0]).member(), parts[1]);
  if (!element) throw Error("type", parts[0], " cannot hold ", parts[1]);
  return parts[0].WithChildren({*element});
}

Type Pop(const Type& argument) {
  const Type widened = Push(argument);
  return Type::Struct({widened.member(), argument.elements()[0]});
}

Type Length(const Type& list) {
  RequireList(list);
  return Type::Tensor({.dtype = DType::kInt64, .weak = true});
}

Type Message(const Type& text) {
  CheckAssignable(Type::Scalar(DType::kString), text, "type", "a message is a string");
  return Type::Struct({});
}

Type Custom(const Type& argument) {
  const std::span<const Type> parts = ArgumentParts(argument, 5);
  if (argument.Contains(Type::Kind::kPlaced))
    throw Error("placement", "a custom derivative cannot take a placed value");
  return Applied(parts[1], parts.data());
}

Type Checkpointed(const Type& argument) {
  const std::span<const Type> parts = ArgumentParts(argument, 2);
  if (argument.Contains(Type::Kind::kPlaced))
    throw Error("placement", "a checkpoint cannot take a placed value");
  return Applied(parts[0], nullptr);
}

template <Placement kPlacement>
Type Place(const Type& value) {
  return Type::Placed(value, kPlacement);
}

template <Placement kPlacement>
Type Eval(const Type& function) {
  return Type::Placed(Applied(function, nullptr), kPlacement);
}

using enum IntrinsicId;
using trait::kDelivery, trait::kEndsStage, trait::kHasEffect, trait::kJoint, trait::kPrivate,
    trait::kRunsInStage, trait::kSharing, trait::kSpansCohort, trait::kTakesSecretCode;

constexpr uint32_t kAmongParties = kJoint | kRunsInStage | kSpansCohort;

constexpr auto kIntrinsics = std::to_array<IntrinsicInfo>({
    {kBroadcast, "federated_broadcast", Broadcast, kRunsInStage},
    {kMap, "federated_map", Map, kRunsInStage},
    {kZip, "federated_zip", Zip, kRunsInStage},
    {kValueAtServer, "federated_value_at_server", Place<Placement::kServer>, kRunsInStage},
    {kValueAtClients, "federated_value_at_clients", Place<Placement::kAllClients>, kRunsInStage},
    {kEvalAtServer, "federated_eval_at_server", Eval<Placement::kServer>, kRunsInStage},
    {kEvalAtClients, "federated_eval_at_clients", Eval<Placement::kClients>, kRunsInStage},
    {kGroupTotals, "group_totals", GroupTotalsType, kRunsInStage, MinCountOf},
    {kCells, "cells", Cells, kRunsInStage, CellKindOf},
    {kShare, "share", ShareType, kAmongParties | kSharing},
    {kShareOf, "share_of", ShareOfType, kAmongParties | kSharing, ClientOf},
    {kShareAll, "share_all", ShareAllType, kAmongParties | kSharing},
    {kJointly, "jointly", JointlyType, kAmongParties | kTakesSecretCode},
    {kOpen, "open", OpenType, kAmongParties},
    {kRevealTo, "reveal_to", RevealToType, kAmongParties | kDelivery | kHasEffect},
    {kRevealToClient, "reveal_to_client", RevealToClientType,
     kAmongParties | kDelivery | kHasEffect, ClientOf},
    {kPublish, "publish", PublishType, kRunsInStage},
    {kPublic, "public", PublicType, kRunsInStage},
    {kMask, "mask", MaskType, kRunsInStage, SumNumberOf},
    {kUnmask, "unmask", UnmaskType, kRunsInStage, SumNumberOf},
    {kAggregate, "federated_aggregate", Aggregate, kRunsInStage | kEndsStage},
    {kSum, "federated_sum", Sum},
    {kMin, "federated_min", Extreme},
    {kMax, "federated_max", Extreme},
    {kMean, "federated_mean", Mean},
    {kWeightedMean, "federated_weighted_mean", WeightedMean},
    {kSecureSum, "federated_secure_sum", SecureSumType, kSpansCohort},
    {kReveal, "reveal", RevealType, kSpansCohort},
    {kSubrounds, "mergeable", Subrounds, kEndsStage},
    {kPush, "push", Push},
    {kPop, "pop", Pop},
    {kLength, "length", Length},
    {kPrint, "print", Message, kHasEffect},
    {kFail, "fail", Message, kHasEffect},
    {kCustom, "custom_derivative", Custom, kTakesSecretCode},
    {kCheckpoint, "checkpoint", Checkpointed, kTakesSecretCode},
    {kPrivateSum, "private_sum", PrivateSumType, kPrivate},
    {kPrivateContribution, "private_contribution", PrivateContributionType, kPrivate},
    {kPrivateNoise, "private_noise", PrivateNoiseType, kPrivate},
});
static_assert(std::ranges::all_of(kIntrinsics,
                                  [](const IntrinsicInfo& row) {
                                    return &row == &kIntrinsics[static_cast<size_t>(row.id)];
                                  }),
              "the rows must be in the order of IntrinsicId");

}  // namespace

std::span<const IntrinsicInfo> Intrinsics() { return kIntrinsics; }

const IntrinsicInfo& Info(IntrinsicId id) { return kIntrinsics.at(static_cast<size_t>(id)); }

std::optional<IntrinsicId> IntrinsicNamed(std::string_view name) {
  const auto found = std::ranges::find(kIntrinsics, name, &IntrinsicInfo::name);
  if (found == kIntrinsics.end()) return std::nullopt;
  return found->id;
}

std::span<const Type> ArgumentParts(const Type& argument, size_t count) {
  if (!argument.is_struct() || argument.elements().size() != count) {
    throw Error("type", "expected a struct of ", count, " arguments, not ", argument);
  }
  return argument.elements();
}

Type CheckMergeFolds(const Type& merge, const Type& partial) {
  const Type pair = Type::Struct({partial, partial});
  if (!merge.is_function() || merge.parameter() == nullptr) {
    throw Error("merge-type", "merge must take two partials, ", pair, ", but its type is ", merge);
  }
  CheckAssignable(*merge.parameter(), pair, "merge-type",
                  "merge must accept two results of up_to_merge");
  Type result = Strong(merge.result());
  for (const Type& side : merge.parameter()->elements()) {
    CheckAssignable(side, result, "merge-type", "merge must accept its own result on either side");
  }
  CheckAssignable(
      result, partial, "merge-type",
      "merge's result must cover that of up_to_merge, since a lone subround is never merged");
  return result;
}

}  // namespace tributary::ir
