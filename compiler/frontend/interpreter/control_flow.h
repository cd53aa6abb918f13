#ifndef TRIBUTARY_COMPILER_FRONTEND_INTERPRETER_CONTROL_FLOW_H_
#define TRIBUTARY_COMPILER_FRONTEND_INTERPRETER_CONTROL_FLOW_H_

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/frontend/values/store.h"
#include "compiler/ir/builder.h"

namespace tributary::frontend {

// The most iterations that are unrolled of a loop that cannot become a run-time loop.
inline constexpr int64_t kMaxUnrolled = 10'000;

// How a statement ends. kLeft is a loop's own break, set aside while its `else` clause is traced.
enum class Exit : uint8_t { kNext, kContinue, kBreak, kReturn, kLeft };
inline constexpr std::array kExits = {Exit::kNext, Exit::kContinue, Exit::kBreak, Exit::kReturn,
                                      Exit::kLeft};

// The exits by which some code may have ended. If only one is possible, its changes are already in
// the store. If several are, each has its own changes, and `which` says at run time which exit was
// taken.
struct Flow {
  static Flow Of(Exit exit);

  std::optional<Changes>& operator[](Exit exit) { return exits[static_cast<size_t>(exit)]; }
  bool May(Exit exit) const { return exits[static_cast<size_t>(exit)].has_value(); }
  bool is_certain() const { return !which.defined(); }

  std::array<std::optional<Changes>, kExits.size()> exits;
  Tensor which;
};

// Turns Python's branches and loops into building blocks, or into nothing where their conditions
// are known. A condition is a boolean scalar. The code given may be traced more than once.
class ControlFlow {
 public:
  using Code = absl::FunctionRef<Flow()>;

  struct Loop {
    absl::FunctionRef<Tensor()> test;
    Code body;
    std::optional<int64_t> trips;  // If known.
    bool must_unroll = false;
    // Whether a failed test leads to different code than a break does.
    bool has_else = false;
    // Runs when the test fails, while what the test read is still known. May be empty.
    std::function<void()> finish;
  };

  ControlFlow(ir::Builder& builder, Store& store) : builder_(builder), store_(store) {}

  Flow Branch(const Tensor& condition, Code then_code, Code else_code);
  // Evaluates `a() if condition else b()`.
  Object Choose(const Tensor& condition, absl::FunctionRef<Object()> a,
                absl::FunctionRef<Object()> b);

  // Continues with `rest` on the paths where `flow` ended by `exit`.
  Flow Then(Flow flow, Exit exit, Code rest);
  Flow Redirect(Flow flow, Exit from, Exit to);

  // Runs a loop. The result has the exit kNext where the test failed, and otherwise kBreak or
  // kReturn.
  //
  // A loop whose test is known at compile time is unrolled if it is short or computes only
  // constants. Otherwise the first iteration is unrolled, and the rest become a run-time loop. If
  // the body then turns out to need a constant, such as an index into a list, or if it makes a list
  // longer, the whole loop is unrolled after all.
  Flow Repeat(const Loop& loop);

  // The iteration count of each enclosing run-time loop, outermost first.
  const Tensors& counters() const { return counters_; }
  // Until the result is destroyed, the code being traced is iteration `counter` of one more loop.
  [[nodiscard]] auto WithCounter(Tensor counter) {
    counters_.push_back(std::move(counter));
    return absl::Cleanup([this] { counters_.pop_back(); });
  }
  // Whether the code being traced is inside a run-time branch or loop.
  bool is_conditional() const { return branches_ > 0 || !counters_.empty(); }
  // Whether an error here would make an enclosing loop of at most `trips` iterations be unrolled.
  bool CanUnroll(int64_t trips) const { return fewest_trips_ <= trips; }

 private:
  class Unroller;

  // If only one exit remains possible, applies its changes and makes the flow certain.
  Flow Settle(Flow flow);
  Flow Iterate(const Loop& loop);
  Flow RunTimeLoop(const Loop& loop, const Tensor& first_test, bool lists_may_grow);

  ir::Builder& builder_;
  Store& store_;
  Tensors counters_;
  int branches_ = 0;
  int64_t fewest_trips_ = INT64_MAX;
};

// Returns `exit` as the Python integer that Flow::which holds.
inline Tensor CodeOf(Exit exit) { return static_cast<int>(exit); }

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_INTERPRETER_CONTROL_FLOW_H_
