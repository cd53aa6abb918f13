#include "executors/joint/joint_step.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/error.h"
#include "base/spelling.h"
#include "compiler/ir/blocks.h"
#include "compiler/ir/secrets.h"
#include "data/files/utf8.h"
#include "executors/joint/delivery.h"
#include "executors/local/safeguards.h"
#include "secure/sharing/kind.h"
#include "secure/sharing/secret.h"
#include "tensor/core_functions.h"
#include "tensor/storage/memory_budget.h"

namespace tributary {
namespace {

using ir::IntrinsicId;
using secret::Session;

Value MapSecrets(Value leaves, Tensor (*apply)(const Tensor&)) {
  for (Leaf& leaf : leaves) {
    if (leaf.tensor.defined()) leaf.tensor = apply(leaf.tensor);
    std::vector<Value> elements;
    for (const List* list = &leaf.list; list->size() > 0; list = &list->rest())
      elements.push_back(MapSecrets(list->first(), apply));
    leaf.list = List::Of(std::move(elements));
  }
  return leaves;
}

void AddPaths(const ir::Type& type, const std::string& path, std::vector<std::string>& paths) {
  if (!type.is_struct()) return paths.push_back(path.empty() ? "the value" : Quoted(path));
  for (size_t i = 0; i < type.elements().size(); ++i) {
    const std::string& name = type.names()[i];
    AddPaths(type.elements()[i],
             absl::StrCat(path, path.empty() ? "" : ".", name.empty() ? absl::StrCat(i) : name),
             paths);
  }
}

void CheckFit(const Tensors& shared, const ir::Type& member) {
  const auto fits = [](const ir::Type& leaf, const Tensor& x) {
    return IsAssignable(leaf.spec(), x.spec());
  };
  if (!std::ranges::equal(ir::Leaves(ir::Concealed(member)), shared, fits))
    throw Error("secret-channel", "a party shared something else than ", member);
}

Tensor Joined(const std::vector<Tensors>& all, size_t leaf) {
  Tensors parts;
  for (const Tensors& own : all) {
    const Dims& dims = parts.emplace_back(own[leaf]).dims();
    if (std::ranges::equal(std::span(dims).subspan(1), std::span(parts[0].dims()).subspan(1)))
      continue;
    throw Error("shape", "the values of clients 0 and ", parts.size() - 1,
                " cannot be joined: with that axis first, they are ", ToString(parts[0].dims()),
                " and ", ToString(dims));
  }
  return Concat(parts);
}

// The size that `leaves` will have once they are opened.
int64_t BytesWhenOpen(const Value& leaves) {
  int64_t bytes = 0;
  for (const Tensor& x : ToTensors(leaves))
    bytes += ir::StaticBytes(ir::Type::Tensor({x.dtype(), x.dims()})).value_or(0);
  return bytes;
}

}  // namespace

Value CallOnInputs(const LocalFunction& function, Value leaves, const Context& context) {
  // Each secret becomes a tensor of its own, as its stand-in in a rehearsal is. Otherwise the check
  // of one would count for another here, and not there.
  const auto unnumbered = [](const Tensor& x) { return secret::AsInput(x, 0); };
  leaves = MapSecrets(std::move(leaves), unnumbered);
  int number = 0;
  for (Leaf& leaf : leaves) {
    if (leaf.tensor.defined() && leaf.tensor.spec().secret)
      leaf.tensor = secret::AsInput(leaf.tensor, ++number);
  }
  const absl::Cleanup forget = [] { Session::Current().openings().clear(); };
  // An input that is a result too must not bring its number into another computation.
  return MapSecrets(function.Call(std::move(leaves), context), unnumbered);
}

JointStep::JointStep(const ir::Expr& call, int number)
    : call_(call), id_(*ir::CalledIntrinsic(call)), number_(number) {
  const ir::Expr& argument = ir::ArgumentOf(call);
  const bool is_whole =
      id_ == IntrinsicId::kShare || id_ == IntrinsicId::kShareAll || id_ == IntrinsicId::kOpen;
  inputs_ = ir::Leaves(is_whole ? argument : ir::Select(argument, id_ == IntrinsicId::kJointly));
  if (id_ != IntrinsicId::kJointly) return;
  const std::vector<ir::Expr>& captures = function_.emplace(ir::Select(argument, 0)).captures();
  inputs_.insert(inputs_.end(), captures.begin(), captures.end());
}

Value JointStep::Run(Value leaves, const Context& context) const {
  return Located(call_.location(), [&] {
    if (id_ == IntrinsicId::kJointly) return Compute(std::move(leaves), context);
    if (ir::IsSharing(id_)) return Share(leaves, context);
    if (ir::IsDelivery(id_)) return RevealToOne(leaves, context);
    return ToValue(secret::FreshShares(ToTensors(leaves)));
  });
}

bool JointStep::IsChosen(const Context& context) const {
  if (id_ == IntrinsicId::kShareAll) return true;
  if (id_ == IntrinsicId::kShare) return context.client->name == inputs_[0].type().party();
  if (id_ == IntrinsicId::kRevealTo) return context.client->name == call_.type().party();
  const Channel& channel = Session::Current().channel();
  const int64_t client = ir::ClientOf(ir::ArgumentOf(call_));
  if (client < -channel.parties() || client >= channel.parties())
    throw Error("index", "there is no client ", client, " among ", channel.parties());
  return (client + channel.parties()) % channel.parties() == channel.self();
}

int JointStep::OnlyOne(const std::vector<bool>& claims) const {
  const int64_t count = std::ranges::count(claims, true);
  if (count == 1) return static_cast<int>(std::ranges::find(claims, true) - claims.begin());
  throw Error("secret-party", count, " of the parties claim to be this one")
      .Help("all the datasets of a party must be at one site, and at no other");
}

Value JointStep::Share(const Value& own, const Context& context) const {
  if (own.empty()) return own;
  const ir::Type& member = inputs_[0].type().member();
  Tensors given;
  if (IsChosen(context)) {
    given = ToTensors(own);
    std::vector<std::string> paths;
    AddPaths(member, "", paths);
    for (size_t i = 0; i < given.size(); ++i) secret::CheckInput(given[i], paths[i]);
  }
  const std::vector<Tensors> all = secret::ShareAll(given);
  std::vector<bool> claims;
  for (const Tensors& shared : all) {
    claims.push_back(!shared.empty());
    if (claims.back() || id_ == IntrinsicId::kShareAll) CheckFit(shared, member);
  }
  if (id_ != IntrinsicId::kShareAll) return ToValue(all[OnlyOne(claims)]);
  Value joined;
  while (joined.size() < own.size()) joined.push_back({Joined(all, joined.size())});
  return joined;
}

// Public draws must agree, so all parties use the server's key. One of them prints.
Value JointStep::Compute(Value leaves, const Context& context) const {
  Session& session = Session::Current();
  JobContext job = context.job;
  if (!session.is_first()) job.print = nullptr;
  JobContext silent = job;
  silent.print = nullptr;
  silent.profile = nullptr;
  Value stand_ins = MapSecrets(leaves, secret::StandIn);
  Value results;
  session.RunRehearsed(
      [&] {
        const MemoryBudget::Scope memory(job.memory);
        CallOnInputs(*function_, std::move(stand_ins),
                     {silent, context.invocation, context.cancelled});
      },
      [&] {
        results = CallOnInputs(*function_, std::move(leaves),
                               {job, context.invocation, context.cancelled});
      });
  return results;
}

Value JointStep::RevealToOne(const Value& leaves, const Context& context) const {
  const bool is_chosen = IsChosen(context);
  if (is_chosen) CheckCanDeliver(context);
  std::vector<bool> claims;
  for (const Dims& claim : secret::Announce({is_chosen})) claims.push_back(claim == Dims{1});
  const int receiver = OnlyOne(claims);
  if (!is_chosen && context.safeguards != nullptr && context.safeguards->before_revealing) {
    context.safeguards->before_revealing(id_ == IntrinsicId::kRevealTo
                                             ? "party " + call_.type().party()
                                             : absl::StrCat("client ", receiver),
                                         BytesWhenOpen(leaves));
  }
  const Value opened = ToValue(secret::RevealTo(ToTensors(leaves), receiver));
  const ir::Type revealed = ir::RevealType(ir::Select(ir::ArgumentOf(call_), 0).type());
  if (is_chosen) Deliver(opened, revealed, number_, context);
  if (id_ == IntrinsicId::kRevealToClient) return {};
  return is_chosen ? opened : PlaceholderValue(revealed.member());
}

}  // namespace tributary
