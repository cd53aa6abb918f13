#include <algorithm>
#include <utility>

#include "base/error.h"
#include "compiler/frontend/interpreter/control_flow.h"
#include "compiler/frontend/interpreter/join.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

// A loop this short is unrolled, unless that would emit more bindings than this.
constexpr int64_t kShortLoop = 8;
constexpr int64_t kShortLoopBindings = 2000;
// A loop that computes only constants is evaluated for this many iterations.
constexpr int64_t kConstantIterations = 1000;
// Replaces kMaxUnrolled for a loop that may never end.
constexpr int64_t kMaxUnrolledOpenEnded = 100;

}  // namespace

// Decides, before each iteration whose test is known to pass, whether to stop unrolling.
class ControlFlow::Unroller {
 public:
  Unroller(ControlFlow& control, const Loop& loop)
      : control_(control), loop_(loop), emitted_before_(control.builder_.emitted()) {}

  Flow Step(bool may_have_left) {
    const Tensor passes = loop_.test();
    if (loop_.must_unroll) {
      return control_.Branch(
          passes, [&] { return control_.Iterate(loop_); }, [&] { return Finish(); });
    }
    if (!passes.is_dense()) return RunTheRest(passes, true);
    if (!passes.As<bool>()) return Finish();
    if (!obstacle_ && PrefersRunTime()) {
      int64_t& fewest = control_.fewest_trips_;
      const absl::Cleanup restore = [&fewest, outer = fewest] { fewest = outer; };
      fewest = std::min(fewest, loop_.trips.value_or(fewest));
      try {
        // Unrolling keeps a list's items apart, so that they can be indexed and differ in type.
        return RunTheRest(passes, may_have_left || loop_.trips.value_or(0) > kMaxUnrolled);
      } catch (const Error& error) {
        if (error.code() == "limit") throw;
        obstacle_ = error;
      }
    }
    const int64_t limit = may_have_left && !loop_.trips ? kMaxUnrolledOpenEnded : kMaxUnrolled;
    if (obstacle_ && loop_.trips.value_or(done_) > limit) throw Error(*obstacle_);
    ++done_;
    return control_.Iterate(loop_);
  }

 private:
  Flow Finish() const {
    if (loop_.finish) loop_.finish();
    return Flow::Of(Exit::kNext);
  }

  Flow RunTheRest(const Tensor& passes, bool lists_may_grow) {
    Flow flow = control_.RunTimeLoop(loop_, passes, lists_may_grow);
    return loop_.finish ? control_.Then(std::move(flow), Exit::kNext, [&] { return Finish(); })
                        : flow;
  }

  bool PrefersRunTime() const {
    if (done_ == 0 || !control_.builder_.in_scope()) return false;
    const int64_t emitted = control_.builder_.emitted() - emitted_before_;
    if (emitted == 0) return loop_.trips.value_or(done_) > kConstantIterations;
    return !loop_.trips || *loop_.trips > kShortLoop ||
           emitted / done_ * *loop_.trips > kShortLoopBindings;
  }

  ControlFlow& control_;
  const Loop& loop_;
  const int64_t emitted_before_;
  int64_t done_ = 0;
  std::optional<Error> obstacle_;  // The error that prevented a run-time loop.
};

Flow ControlFlow::Iterate(const Loop& loop) {
  return Redirect(loop.body(), Exit::kNext, Exit::kContinue);
}

Flow ControlFlow::Repeat(const Loop& loop) {
  Unroller unroller(*this, loop);
  Flow flow = Flow::Of(Exit::kContinue);
  while (flow.May(Exit::kContinue)) {
    const bool may_have_left = !flow.is_certain();
    flow = Then(std::move(flow), Exit::kContinue, [&] { return unroller.Step(may_have_left); });
  }
  return flow;
}

// The loop's state is whatever its body changes, with types that the body preserves. Both are found
// by tracing the body and widening until nothing changes. A hidden cell says why the loop ended,
// or kContinue while it has not.
Flow ControlFlow::RunTimeLoop(const Loop& loop, const Tensor& first_test, bool lists_may_grow) {
  Flow result;
  const auto code_of_test = [&result](const Tensor& passes) {
    if (!passes.is_dense() || !passes.As<bool>()) result[Exit::kNext].emplace();
    return Where(passes, CodeOf(Exit::kContinue), CodeOf(Exit::kNext));
  };
  const CellPtr exit = store_.NewCell(code_of_test(first_test));
  const CellPtr counter = store_.NewCell(Tensor::Scalar<int64_t>(0));
  // A variable that is assigned before every break, but not on every path, keeps its value at the
  // break in a hidden cell.
  std::map<CellPtr, CellPtr, ByBirth> at_break;
  const auto trace_iteration = [&] {
    const auto counted = WithCounter(*counter->value().As<Tensor>());
    store_.Write(counter, counters_.back() + 1);
    Flow flow = Then(Iterate(loop), Exit::kContinue, [&] {
      store_.Write(exit, code_of_test(loop.test()));
      return Flow::Of(Exit::kNext);
    });
    for (const Exit leave : {Exit::kBreak, Exit::kReturn}) {
      flow = Then(std::move(flow), leave, [&] {
        result[leave].emplace();
        store_.Write(exit, CodeOf(leave));
        for (const auto& [cell, hidden] : at_break) {
          if (leave == Exit::kBreak) store_.Write(hidden, cell->value());
        }
        return Flow::Of(Exit::kNext);
      });
    }
  };

  Outcome state;
  ir::Expr variables = ir::MakeStruct({});
  ir::ExprMap<std::optional<ir::Expr>> initial_values;
  while (true) {
    Joiner joiner(builder_, store_, store_.now(), lists_may_grow);
    ir::Builder::Scope body(builder_, ir::Builder::ScopeKind::kInline);
    body.Adopt(variables);
    Outcome next;
    {
      const auto entered = body.Enter();
      const Store::Region region(store_);
      store_.Apply(state.changes);
      trace_iteration();
      next.changes = region.changes();
    }
    const Object exit_before = state.Read(exit);
    state.changes = joiner.Join(&state, &next);

    bool is_stable = !joiner.lost_a_value();
    const bool tells_breaks_apart =
        result.May(Exit::kBreak) && (loop.has_else || !result.May(Exit::kNext));
    for (const auto& [cell, value] : state.changes) {
      if (!tells_breaks_apart || !value.As<Unusable>() || cell->name().empty() ||
          at_break.contains(cell))
        continue;
      at_break.emplace(cell, store_.NewCell(Unset{}));
      is_stable = false;
    }
    std::vector<ir::Expr> parameters;
    for (const auto& [variable, sources] : joiner.slots()) {
      const bool was_carried = sources[0] && initial_values.contains(*sources[0]);
      is_stable &= was_carried && sources[0]->type() == variable.type();
      if (was_carried) parameters.push_back(*sources[0]);
      const std::optional<ir::Expr> initial_value =
          was_carried ? initial_values.at(*sources[0]) : sources[0];
      initial_values.emplace(variable, initial_value);
    }
    variables = joiner.Pattern();
    if (!is_stable) continue;

    std::vector<ir::Expr> initial;
    for (const ir::Expr& variable : ir::Leaves(variables)) {
      initial.push_back(ConvertToSlot(builder_, initial_values.at(variable), variable.type()));
    }
    const ir::Expr step = [&] {
      const auto entered = body.Enter();
      return body.Close(ir::MakeStruct(parameters), joiner.Results(1));
    }();
    const ir::Expr test = builder_.Function(
        ir::Builder::ScopeKind::kInline, variables.type(), [&](const ir::Expr& carried) {
          ir::Expr code = ir::ToExpr(*exit_before.As<Tensor>());
          const auto at = std::ranges::find(parameters, code);
          if (at != parameters.end()) code = ir::Select(carried, at - parameters.begin());
          return ir::ToExpr(Equal(ir::ToTensor(code), CodeOf(Exit::kContinue)));
        });
    builder_.Bind(variables,
                  ir::MakeWhile(test, step, ir::MakeStruct(initial), builder_.location()));
    break;
  }
  store_.Apply(state.changes);
  for (const auto& [cell, hidden] : at_break) result[Exit::kBreak]->emplace(cell, hidden->value());

  // Nothing follows a loop that never ends, but it is compiled as if something did.
  if (!result.May(Exit::kBreak) && !result.May(Exit::kReturn)) result[Exit::kNext].emplace();
  result.which = *exit->value().As<Tensor>();
  return Settle(std::move(result));
}

}  // namespace tributary::frontend
