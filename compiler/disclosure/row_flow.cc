#include "compiler/disclosure/row_flow.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "base/error.h"
#include "compiler/disclosure/row_rules.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "compiler/mergeable/levels.h"
#include "compiler/passes/rewriter.h"

namespace tributary::ir {
namespace {

using enum RowDependence::Kind;
using Dependences = std::vector<RowDependence>;

constexpr const char* kEachHelp =
    "give all the rows to tb.privacy.sum or tb.privacy.grad, and do the rest in its function, "
    "which sees one row or unit at a time. To leave rows out of a statistic, make them NaN with "
    "tb.where";

bool Calls(const Expr& expr, IntrinsicId id) {
  return Contains(expr, [id](const Expr& node) { return CalledIntrinsic(node) == id; });
}

// The dependence that reveals the most, or nothing if all the values are public.
std::optional<RowDependence> Worst(const Dependences& all) {
  const auto worst = std::ranges::max_element(all, {}, &RowDependence::kind);
  return worst == all.end() || worst->is(kNone) ? std::nullopt : std::optional(*worst);
}

// What the analysis of one entry point found. It keeps only the first fault of each kind.
struct Findings {
  std::vector<bool> is_summed;  // By stage.
  bool is_contributed = false;  // To a private sum over clients.
  bool stores_rows = false;
  std::optional<Error> unsound;  // A private sum that does not protect a unit.
  std::optional<Error> leak;     // Another way in which the rows show.
  std::optional<Error> exact;    // A leak that puts values of the rows in someone's hands.
};

class Flow {
 public:
  // `subject` is what messages call the rows.
  Flow(const Entry& entry, std::string subject) : entry_(entry), subject_(std::move(subject)) {}

  void AddSource(const Expr& pattern, RowDependence::Kind kind) {
    for (const Expr& variable : Leaves(pattern)) {
      if (!IsPerClient(variable)) continue;
      for (const Type& leaf : Leaves(Unplaced(variable.type()))) {
        const bool has_rows = leaf.is_tensor() && !leaf.spec().is_scalar();
        known_[variable].push_back({has_rows ? kind : kMixed});
      }
    }
  }

  Findings Run() && {
    for (size_t i = 0; i < entry_.stages().size(); ++i) {
      findings_.is_summed.push_back(false);
      other_sum_.reset();
      for (const Binding& binding : entry_.stages()[i].up_to_merge) Federated(binding);
      // The runtime groups and charges a stage's private sums as one dataset's.
      if (findings_.is_summed.back() && other_sum_) LeakToOtherSum();
      for (const Expr& variable : entry_.traffic(i).released)
        Escapes(variable, variable.location(), "each client returns");
      for (const Expr& variable : entry_.traffic(i).stored)
        findings_.stores_rows |=
            Escapes(variable, variable.location(), "each client's state keeps");
    }
    return std::move(findings_);
  }

 private:
  template <typename... Parts>
  void Leak(const Location& at, const Parts&... message) {
    if (!findings_.leak) findings_.leak = Error("privacy", message...).At(at).Help(kEachHelp);
  }

  template <typename... Parts>
  void Reveal(const Location& at, const Parts&... message) {
    Leak(at, message...);
    if (!findings_.exact) findings_.exact = Error("privacy", message...).At(at);
  }

  void LeakToOtherSum() {
    if (findings_.leak) return;
    findings_.leak =
        Error("privacy", "a stage with a private sum over ", subject_, " has one over other rows")
            .At(*other_sum_)
            .Help("run a job for each dataset");
  }

  template <typename... Parts>
  void Unsound(const Location& at, const RowDependence& cause, const Parts&... message) {
    if (findings_.unsound) return;
    findings_.unsound = Error("privacy", message...).At(cause.origin).At(at).Help(kEachHelp);
    if (!cause.origin.known() || cause.origin.InProgram().line == at.InProgram().line) return;
    findings_.unsound->Mark(cause.origin.InProgram(), "");
    findings_.unsound->Mark(at.InProgram(), "in this private sum");
  }

  // Reports a leak if `value`, which goes where no noise covers it, depends on the rows. Returns
  // whether it does.
  bool Escapes(const Expr& value, const Location& at, std::string_view how) {
    const std::optional<RowDependence> worst = Worst(Of(value));
    if (!worst) return false;
    Reveal(worst->origin.known() ? worst->origin : at, how, " ",
           worst->is(kCount) ? "the number of rows of " : "values of ", subject_, " without noise");
    return true;
  }

  // A print shows its text, and also whether and how often it runs.
  void CheckPrints(const Expr& value, const std::optional<RowDependence>& control) {
    if (!value.node().has_effect || (!control && !Worst(OfFree(value)))) return;
    Visit(value, [this](const Expr& node) {
      if (CalledIntrinsic(node) == IntrinsicId::kPrint)
        Reveal(node.location(), "this print shows something of ", subject_, " without noise");
    });
  }

  // The dependence of each leaf of `atom`. A placed value has one for each leaf of its member.
  Dependences Of(const Expr& atom) const {
    Dependences all;
    for (const Expr& leaf : Leaves(atom)) {
      const auto found = known_.find(leaf);
      if (found == known_.end()) {
        all.resize(all.size() + Leaves(Unplaced(leaf.type())).size());
      } else {
        all.insert(all.end(), found->second.begin(), found->second.end());
      }
    }
    return all;
  }
  Dependences OfFree(const Expr& expr) const { return Of(MakeStruct(FreeVariables(expr))); }

  // A variable that is given two different dependences becomes kMixed, so that the analysis of a
  // loop reaches a fixed point.
  void Assign(const Expr& pattern, const Dependences& values, const Location& at) {
    auto next = values.begin();
    for (const Expr& variable : Leaves(pattern)) {
      const auto count = std::ssize(Leaves(Unplaced(variable.type())));
      const auto [known, is_new] = known_.try_emplace(variable, next, next + count);
      for (RowDependence& old : known->second) {
        const RowDependence& now = *next++;
        if (old.is(kMixed) || (old.kind == now.kind && old.multiple == now.multiple)) continue;
        old = now.is(kMixed) ? now : Mixed(at);
        has_changed_ = true;
      }
    }
  }
  void AssignAll(const Expr& pattern, const RowDependence& value, const Location& at) {
    Assign(pattern, Dependences(Of(pattern).size(), value), at);
  }

  RowDependence Mixed(const Location& at) {
    Leak(at, "this uses ", subject_, " outside a private sum, and not row by row");
    return {kMixed, 1, at};
  }

  void Federated(const Binding& binding) {
    const auto& [pattern, value] = binding;
    const std::optional<IntrinsicId> id = CalledIntrinsic(value);
    const Location& at = value.location();
    const std::optional<RowDependence> worst = Worst(OfFree(value));
    if (id == IntrinsicId::kZip) return Assign(pattern, Of(ArgumentOf(value)), at);
    // No site runs the function of `cells` on a dataset that has a budget.
    if (id == IntrinsicId::kMask || id == IntrinsicId::kCells)
      return Assign(pattern, Of(Select(ArgumentOf(value), 0)), at);
    if (id == IntrinsicId::kMap && worst) {
      const Expr function = Normalize(Select(ArgumentOf(value), 0), {.memoized_functions = false});
      return Assign(pattern, Function(function, Of(Select(ArgumentOf(value), 1))), at);
    }
    if (Calls(value, IntrinsicId::kPrivateSum)) {
      other_sum_ = at;
      if (worst) Unsound(at, {}, "a private sum over rows belongs in tb.federated_map");
    }
    if (!worst) return;
    if (id == IntrinsicId::kAggregate) {
      Escapes(MakeStruct(FreeVariables(value)), at, "this sends the server");
      return;
    }
    AssignAll(pattern, Mixed(at), at);
    if (IsDelivery(id)) Reveal(at, "this gives a party values of ", subject_, " without noise");
  }

  Dependences Function(const Expr& lambda, const Dependences& argument) {
    Assign(ParameterOf(lambda), argument, lambda.location());
    do {
      has_changed_ = false;
      Block(lambda, std::nullopt);
    } while (has_changed_);
    return Of(ResultOf(lambda));
  }

  // `control` is the dependence of the condition under which the block runs, if that is not public.
  void Block(const Expr& lambda, const std::optional<RowDependence>& control) {
    for (const auto& [pattern, value] : BindingsOf(lambda)) {
      const Location& at = value.location();
      if (!value.As<If>() && !value.As<While>()) CheckPrints(value, control);
      if (const auto* branch = value.As<If>()) {
        const std::optional<RowDependence> inner = Decide(branch->condition, pattern, control, at);
        for (const Expr& arm : {branch->then_branch, branch->else_branch}) {
          Block(arm, inner);
          Assign(pattern, Of(ResultOf(arm)), at);
        }
      } else if (const auto* loop = value.As<While>()) {
        Loop(*loop, pattern, control, at);
      } else if (CalledIntrinsic(value) == IntrinsicId::kPrivateSum) {
        PrivateSum(ArgumentOf(value), control, at);
      } else if (const std::optional<RowDependence> worst = Worst(OfFree(value))) {
        Assign(pattern, Step(value, *worst), at);
      } else {
        AssignAll(pattern, {}, at);
      }
    }
  }

  Dependences Step(const Expr& value, const RowDependence& worst) {
    const Location& at = value.location();
    if (CalledIntrinsic(value) == IntrinsicId::kPrivateContribution) {
      Leak(at, "a private sum over clients has its noise added at the server, and not at the site");
      findings_.is_contributed = true;
      return Dependences(Leaves(value.type()).size());
    }
    const auto* call = value.As<OpCall>();
    if (call == nullptr)
      return Dependences(Leaves(value.type()).size(), worst.is(kMixed) ? worst : Mixed(at));
    const Dependences operands = Of(MakeStruct(call->operands));
    const RowDependence result = ApplyRowRule(value, operands);
    if (result.is(kMixed) && worst.is(kCount))
      Leak(at, "this uses the number of rows of ", subject_, " without noise");
    if (result.is(kMixed)) Mixed(at);
    if (result.is(kRows) && FailsOnSomeRows(value, operands))
      Leak(at, "this can fail on the values or the number of rows of ", subject_,
           ", and that is seen");
    return {result};
  }

  std::optional<RowDependence> Decide(const Expr& condition, const Expr& results,
                                      const std::optional<RowDependence>& control,
                                      const Location& at) {
    const std::optional<RowDependence> worst = Worst(Of(condition));
    if (!worst) return control;
    AssignAll(results, worst->is(kMixed) ? *worst : Mixed(at), at);
    return worst;
  }

  void Loop(const While& loop, const Expr& state, const std::optional<RowDependence>& control,
            const Location& at) {
    const auto enter = [&](const Expr& part, const std::optional<RowDependence>& under) {
      Assign(ParameterOf(part), Of(state), at);
      Block(part, under);
    };
    Assign(state, Of(loop.initial), at);
    const std::optional<RowDependence> inner = Decide(ResultOf(loop.condition), state, control, at);
    enter(loop.condition, inner);
    // The condition's dependence is known only now. If it is not public, both the condition and the
    // body must be analysed again under its control.
    has_changed_ |= !inner && Worst(Of(ResultOf(loop.condition)));
    if (inner && !first_loop_) first_loop_ = at;
    enter(loop.body, inner);
    Assign(state, Of(ResultOf(loop.body)), at);
  }

  // Checks the argument of a private sum, whose result is then public.
  void PrivateSum(const Expr& argument, const std::optional<RowDependence>& control,
                  const Location& at) {
    const std::vector<Expr>& operands = argument.As<Struct>()->elements;
    const Dependences rows = Of(operands[1]);
    const std::optional<RowDependence> worst = Worst(rows);
    if (worst) findings_.is_summed.back() = true;
    if (!worst) other_sum_ = at;
    if (worst && !worst->is(kRows)) {
      Unsound(at, *worst, "what a row adds to a private sum may depend on no other row of ",
              subject_);
    }
    const auto is_public = [](const RowDependence& each) { return each.is(kNone); };
    if (worst && std::ranges::any_of(rows, is_public))
      Leak(at, "the rows of this private sum are not all from ", subject_);
    if (const std::optional<RowDependence> captured = Worst(OfFree(operands[0]))) {
      Unsound(at, *captured, "the function of a private sum captures ", subject_,
              ", and may only use its argument");
    }
    if (const auto setting = Worst(Of(MakeStruct({operands.begin() + 2, operands.end()}))))
      Unsound(at, *setting, "the clip, noise, rate or shape of a private sum depends on ",
              subject_);
    if (control) Unsound(at, *control, "whether a private sum runs depends on ", subject_);
    if (worst) CheckContribution(operands[0], at);
  }

  void CheckContribution(const Expr& function, const Location& at) {
    if (Calls(function, IntrinsicId::kPrivateSum))
      return Unsound(at, {}, "one private sum cannot be inside another");
    Flow inner(entry_, subject_);
    inner.Function(function, Dependences(Leaves(ParameterOf(function)).size(), {kMixed}));
    if (inner.first_loop_)
      Leak(*inner.first_loop_, "whether this loop ends depends on ", subject_, ", and is seen");
  }

  const Entry& entry_;
  const std::string subject_;
  ExprMap<Dependences> known_;  // A variable that is not there is public.
  bool has_changed_ = false;
  std::optional<Location> other_sum_;   // A private sum over other rows, in this stage.
  std::optional<Location> first_loop_;  // The first loop whose end depends on the rows.
  Findings findings_;
};

Findings Follow(const Entry& entry, const Entry::Parameter& parameter) {
  Flow flow(entry, parameter.name);
  flow.AddSource(parameter.pattern, kRows);
  return std::move(flow).Run();
}

}  // namespace

bool IsState(const Entry& entry, const Entry::Parameter& parameter) {
  return (entry.name() == kStep || entry.name() == kEvaluate) &&
         &parameter == entry.parameters().data();
}

bool UsesPrivacy(const Entry& entry) {
  return Contains(entry.AsLambda(),
                  [](const Expr& node) { return IsPrivate(CalledIntrinsic(node)); });
}

std::vector<std::vector<const Entry::Parameter*>> FindSummedParameters(const Entry& entry) {
  std::vector<std::vector<const Entry::Parameter*>> by_stage(entry.stages().size());
  if (!Calls(entry.AsLambda(), IntrinsicId::kPrivateSum)) return by_stage;
  for (const Entry::Parameter& parameter : entry.parameters()) {
    const std::vector<bool> is_summed = Follow(entry, parameter).is_summed;
    for (size_t i = 0; i < by_stage.size(); ++i) {
      if (is_summed[i]) by_stage[i].push_back(&parameter);
    }
  }
  return by_stage;
}

// If a private sum takes the clients' state, it protects whatever that state is made from.
std::set<std::string> FindProtectedParameters(std::span<const Entry> entries) {
  std::set<std::string> summed, stored;
  if (std::ranges::none_of(entries, UsesPrivacy)) return summed;
  bool sums_state = false;
  for (const Entry& entry : entries) {
    for (const Entry::Parameter& parameter : entry.parameters()) {
      const Findings findings = Follow(entry, parameter);
      const bool is_summed =
          findings.is_contributed || std::ranges::count(findings.is_summed, true) > 0;
      if (is_summed) summed.insert(parameter.name);
      if (findings.stores_rows) stored.insert(parameter.name);
      sums_state |= is_summed && IsState(entry, parameter);
    }
  }
  if (sums_state) summed.merge(stored);
  return summed;
}

std::optional<Error> FindWayWithoutNoise(const Entry& entry, const Entry::Parameter& parameter) {
  Findings findings = Follow(entry, parameter);
  return findings.exact ? std::move(findings.exact) : std::move(findings.unsound);
}

// Parameters that are summed count as the columns of one table.
void CheckPrivateSums(std::span<const Entry> entries) {
  std::set<std::string> summed;
  for (const Entry& entry : entries) {
    for (const auto& parameters : FindSummedParameters(entry)) {
      for (const Entry::Parameter* parameter : parameters) summed.insert(parameter->name);
    }
  }
  bool state_has_rows = false;
  for (int pass = 0; pass < 1 + state_has_rows && !summed.empty(); ++pass) {
    for (const Entry& entry : entries) {
      Flow flow(entry, summed.size() == 1 ? *summed.begin() : "the data");
      for (const Entry::Parameter& parameter : entry.parameters()) {
        if (IsState(entry, parameter) ? pass > 0 : summed.contains(parameter.name))
          flow.AddSource(parameter.pattern, IsState(entry, parameter) ? kMixed : kRows);
      }
      Findings findings = std::move(flow).Run();
      if (findings.unsound) throw Error(*std::move(findings.unsound));
      state_has_rows |= findings.stores_rows;
    }
  }
}

void CheckOnlyPrivateSumsSee(const Entry& entry, const Entry::Parameter& parameter) {
  Findings findings = Follow(entry, parameter);
  if (findings.unsound) throw Error(*std::move(findings.unsound));
  if (findings.leak) throw Error(*std::move(findings.leak));
}

}  // namespace tributary::ir
