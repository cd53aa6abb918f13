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

// A loop that cannot be a run-time loop is unrolled this far.
inline constexpr int64_t kMaxUnrolled = 10'000;

// How a statement ends. kLeft is a loop's own break, set aside while its `else` clause is traced.
enum class Exit : uint8_t { kNext, kContinue, kBreak, kReturn, kLeft };
inline constexpr std::array kExits = {Exit::kNext, Exit::kContinue, Exit::kBreak, Exit::kReturn,
                                      Exit::kLeft};

// The ways in which some code may have ended. With one, the store holds its outcome. With several,
// each has its own changes to the store, and `which` says at run time which happened.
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
    // Whether other code follows a failed test than follows a break.
    bool has_else = false;
    // Runs when the test fails, while what the test read is still known. May be empty.
    std::function<void()> finish;
  };

  ControlFlow(ir::Builder& builder, Store& store) : builder_(builder), store_(store) {}

  Flow Branch(const Tensor& condition, Code then_code, Code else_code);
  // `a() if condition else b()`
  Object Choose(const Tensor& condition, absl::FunctionRef<Object()> a,
                absl::FunctionRef<Object()> b);

  // Goes on with `rest` wherever `flow` ended by `exit`.
  Flow Then(Flow flow, Exit exit, Code rest);
  Flow Redirect(Flow flow, Exit from, Exit to);

  // The result ends by kNext where the test failed, and otherwise by kBreak or kReturn.
  //
  // A loop whose test is known is unrolled if it is short, or computes only constants. Otherwise
  // its first iteration is, and the rest become a run-time loop; if its body turns out to need
  // constants, such as a list's index, it is unrolled after all.
  Flow Repeat(const Loop& loop);

  // How often each enclosing run-time loop has gone round, outermost first.
  const Tensors& counters() const { return counters_; }
  // Whether only a run can tell if it gets here.
  bool is_conditional() const { return branches_ > 0 || !counters_.empty(); }
  // Whether an error here would make an enclosing loop of at most `trips` iterations be unrolled.
  bool CanUnroll(int64_t trips) const { return fewest_trips_ <= trips; }

 private:
  class Unroller;

  // Makes a flow with one exit left certain.
  Flow Settle(Flow flow);
  Flow Iterate(const Loop& loop);
  Flow RunTimeLoop(const Loop& loop, const Tensor& first_test);

  ir::Builder& builder_;
  Store& store_;
  Tensors counters_;
  int branches_ = 0;
  int64_t fewest_trips_ = INT64_MAX;
};

// `exit` as the Python integer that Flow::which holds.
inline Tensor CodeOf(Exit exit) { return static_cast<int>(exit); }

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_INTERPRETER_CONTROL_FLOW_H_
