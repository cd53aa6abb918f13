#include <algorithm>
#include <utility>

#include "compiler/frontend/interpreter/control_flow.h"
#include "compiler/frontend/interpreter/join.h"
#include "tensor/core_functions.h"
#include "tensor/ops/secrecy.h"

namespace tributary::frontend {
namespace {

// One side of a run-time branch. It is traced, and its changes to the store are then undone.
struct Arm {
  Arm(ir::Builder& builder, Store& store, ControlFlow::Code code)
      : scope(builder, ir::Builder::ScopeKind::kInline) {
    const auto entered = scope.Enter();
    const Store::Region region(store);
    Flow flow = code();
    which = flow.which;
    for (const Exit exit : kExits) {
      if (!flow.May(exit)) continue;
      flow[exit]->merge(region.changes());
      outcomes[static_cast<size_t>(exit)] = Outcome{*std::move(flow[exit])};
      if (flow.is_certain()) which = CodeOf(exit);
    }
  }

  const Outcome* OutcomeAt(Exit exit) const {
    const std::optional<Outcome>& outcome = outcomes[static_cast<size_t>(exit)];
    return outcome ? &*outcome : nullptr;
  }

  ir::Expr Close(const Joiner& joiner, int side) {
    const auto entered = scope.Enter();
    return scope.Close(std::nullopt, joiner.Results(side));
  }

  ir::Builder::Scope scope;
  std::array<std::optional<Outcome>, kExits.size()> outcomes;
  Tensor which;
};

}  // namespace

Flow Flow::Of(Exit exit) {
  Flow flow;
  flow[exit].emplace();
  return flow;
}

Flow ControlFlow::Settle(Flow flow) {
  const auto may = [&flow](Exit exit) { return flow.May(exit); };
  if (std::ranges::count_if(kExits, may) > 1) return flow;
  const Exit only = *std::ranges::find_if(kExits, may);
  store_.Apply(*flow[only]);
  return Flow::Of(only);
}

Flow ControlFlow::Branch(const Tensor& condition, Code then_code, Code else_code) {
  if (condition.is_dense()) return condition.As<bool>() ? then_code() : else_code();
  if (condition.spec().secret) throw SecretLeak("a branch, a loop or an assertion");
  ++branches_;
  const absl::Cleanup leave = [this] { --branches_; };
  Joiner joiner(builder_, store_, store_.now());
  Arm a(builder_, store_, then_code);
  Arm b(builder_, store_, else_code);
  Flow flow;
  for (const Exit exit : kExits) {
    if (a.OutcomeAt(exit) || b.OutcomeAt(exit))
      flow[exit] = joiner.Join(a.OutcomeAt(exit), b.OutcomeAt(exit));
  }
  flow.which = joiner.JoinTensors(a.which, b.which);
  const ir::Expr then_branch = a.Close(joiner, 0);
  builder_.Bind(joiner.Pattern(), ir::MakeIf(ir::ToExpr(condition), then_branch, b.Close(joiner, 1),
                                             builder_.location()));
  return Settle(std::move(flow));
}

Object ControlFlow::Choose(const Tensor& condition, absl::FunctionRef<Object()> a,
                           absl::FunctionRef<Object()> b) {
  if (condition.is_dense()) return condition.As<bool>() ? a() : b();
  const CellPtr result = store_.NewCell();
  const auto keep = [&](const Object& value) {
    store_.Write(result, value);
    return Flow::Of(Exit::kNext);
  };
  Branch(condition, [&] { return keep(a()); }, [&] { return keep(b()); });
  return Usable(result->value(), "this value");
}

Flow ControlFlow::Then(Flow flow, Exit exit, Code rest) {
  if (!flow.May(exit)) return flow;
  if (flow.is_certain()) return rest();
  const Changes changes = *std::exchange(flow[exit], std::nullopt);
  return Branch(
      Equal(flow.which, CodeOf(exit)),
      [&] {
        store_.Apply(changes);
        return rest();
      },
      [&] { return Settle(flow); });
}

Flow ControlFlow::Redirect(Flow flow, Exit from, Exit to) {
  return Then(std::move(flow), from, [to] { return Flow::Of(to); });
}

}  // namespace tributary::frontend
