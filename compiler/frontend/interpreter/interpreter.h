#ifndef TRIBUTARY_COMPILER_FRONTEND_INTERPRETER_INTERPRETER_H_
#define TRIBUTARY_COMPILER_FRONTEND_INTERPRETER_INTERPRETER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/error.h"
#include "compiler/frontend/calls/binder.h"
#include "compiler/frontend/calls/memoized_calls.h"
#include "compiler/frontend/calls/row_alignment.h"
#include "compiler/frontend/interpreter/control_flow.h"
#include "compiler/frontend/syntax/ast.h"
#include "compiler/frontend/values/store.h"
#include "compiler/ir/builder.h"

namespace tributary::frontend {

inline constexpr int kMaxCallDepth = 200;
inline constexpr int64_t kMaxSteps = 10'000'000;

// The variables of a module, a call, a class body or a comprehension.
struct Frame {
  // Returns null if the name is not one of this frame's own variables.
  const CellPtr* Find(const std::string& name) const {
    const auto found = cells.find(name);
    return found == cells.end() ? nullptr : &found->second;
  }

  std::shared_ptr<Frame> enclosing;
  const syntax::Body* body = nullptr;
  absl::flat_hash_map<std::string, CellPtr> cells;
  CellPtr result;  // Holds the return value, in the frame of a call.
  // Counts assignments of objects that may capture run-time values where a join cannot reach them.
  int64_t captors = 0;
};

// Runs a program's Python at compile time. It computes whatever is known by then, and emits
// building blocks for the rest. Functions are therefore specialised for each call, containers
// vanish, and only tensor ops, intrinsics and run-time control flow remain. Every method reports a
// fault by throwing an Error with a location.
class Interpreter {
 public:
  // Provides what is outside the file being run: built-ins and other modules.
  class World {
   public:
    virtual ~World() = default;
    // Returns an undefined object if there is no such built-in.
    virtual Object FindBuiltin(const std::string& name) = 0;
    virtual std::vector<std::string> BuiltinNames() = 0;
    virtual Object Import(const std::string& path) = 0;
    // Returns a NamedTuple class for the rows of a dataset, or an undefined object if the dataset
    // is unknown. If `floats` is given, it is the dtype of all floating fields.
    virtual Object RowsOf(const std::string& dataset, std::optional<DType> floats) = 0;
    // Tells the user of something that is allowed, but may be a mistake.
    virtual void Notice(const std::string& text) = 0;
  };

  explicit Interpreter(World& world)
      : world_(world), control_(builder_, store_), memoized_calls_(*this), row_alignment_(*this) {}

  World& world() { return world_; }
  ir::Builder& builder() { return builder_; }
  Store& store() { return store_; }
  ControlFlow& control() { return control_; }
  MemoizedCalls& memoized_calls() { return memoized_calls_; }
  RowAlignment& row_alignment() { return row_alignment_; }

  // Whether the line being run is one of the standard library's.
  bool is_in_library() const {
    return builder_.location().known() &&
           builder_.location().line->file.starts_with(kLibraryFolder);
  }
  // Until the result is destroyed, locations show `call` as their caller. Null changes nothing.
  [[nodiscard]] auto CalledFrom(const std::shared_ptr<const Location>& call) {
    return absl::Cleanup([this, outer = std::exchange(caller_, call ? call : caller_)]() mutable {
      caller_ = std::move(outer);
    });
  }

  // Runs a file's statements, and returns its variables. `body` must outlive the interpreter.
  std::shared_ptr<Frame> RunModule(const syntax::Body& body);
  Object EvaluateIn(std::shared_ptr<Frame> frame, const syntax::Expression& expression);

  Object Call(const Object& callee, Arguments arguments);
  // `arguments` has one object for each parameter, which is undefined if the default applies.
  Object CallBound(const Function& function, const Objects& arguments);

  // Runs code that will run elsewhere, or more than once, and so must change nothing outside it.
  Object Isolated(absl::FunctionRef<Object()> code);

  // Returns the key of a new random draw. It combines the run-time key, the draw's position in the
  // trace, and the counters of the enclosing loops.
  Key NextKey();
  // Until the result is destroyed, draws are counted from 0. They follow `seed` if it is given,
  // which lets them be made outside a computation, and otherwise the run's seed.
  [[nodiscard]] auto WithNewDraws(std::optional<int64_t> seed = {}) {
    return absl::Cleanup(
        [this, draws = std::exchange(draws_, 0), outer = std::exchange(seed_, seed)] {
          draws_ = draws;
          seed_ = outer;
        });
  }

  // Notes that a computation's parameter has the type of a dataset's rows.
  void NoteInferredParameter(const std::shared_ptr<FieldUse>& use);
  // Notes that the line being run uses all fields of `value`, if that is a row of a dataset.
  void NoteWholeUse(const Object& value) const;
  // The same for all rows that `value` holds, in containers or at a place.
  void NoteWholeUseWithin(const Object& value, int depth = 0) const;

  // What the code being traced is for. A function that reads this is not memoized.
  struct Phase {
    bool is_training = true;
    // Whether it is a part of a process's `step` or `evaluate`, which compute losses and metrics.
    bool has_metrics = false;
    // How often a model has given new running statistics.
    int64_t statistics_moved = 0;
  };
  Phase& phase() {
    memoized_calls_.Forbid();
    return phase_;
  }

  // Whether the code being traced gives only values that are not differentiated, as metrics are. It
  // changes nothing that is traced.
  bool& is_aside() { return is_aside_; }

  // Counts work against kMaxSteps.
  void Charge(int64_t steps);

  // Fails with `message` if `condition` is false. Inside a function that is being traced, the
  // failure happens at run time. At module level it happens at once.
  void Check(const Tensor& condition, absl::FunctionRef<Tensor()> message);

 private:
  // Runs `code` at `location`, which new blocks and any error receive. Also tracks the nesting
  // depth, to protect the C++ stack.
  template <typename Code>
  auto At(const Location& location, const Code& code);
  // Makes `frame` the current one until the result is destroyed.
  [[nodiscard]] auto Enter(std::shared_ptr<Frame> frame) {
    return absl::Cleanup([this, outer = std::exchange(frame_, std::move(frame))]() mutable {
      frame_ = std::move(outer);
    });
  }
  std::shared_ptr<Frame> NewFrame(std::shared_ptr<Frame> enclosing,
                                  const std::vector<std::string>& names);
  const CellPtr* Resolve(const std::string& name) const;
  void SetVariable(const std::string& name, Object value);

  // In expressions.cc.
  Object Evaluate(const syntax::Expression& expression);
  Tensor EvaluateCondition(const syntax::Expression& expression);
  void Discard(const syntax::Expression& expression);
  Objects EvaluateItems(const syntax::Expressions& items);
  Object Evaluate(const syntax::Name& name);
  static Object Evaluate(const syntax::Constant& constant);
  Object Evaluate(const syntax::FormatString& string);
  Object Evaluate(const syntax::Display& display);
  Object Evaluate(const syntax::DictDisplay& display);
  static Object Evaluate(const syntax::Starred& starred);
  Object Evaluate(const syntax::Unary& unary);
  Object Evaluate(const syntax::Binary& binary);
  Object Evaluate(const syntax::Logical& logical);
  Object Evaluate(const syntax::Comparison& chain);
  Object Evaluate(const syntax::Conditional& conditional);
  Object Evaluate(const syntax::Lambda& lambda);
  Object Evaluate(const syntax::Call& call);
  Object Evaluate(const syntax::Attribute& attribute);
  Object Evaluate(const syntax::Subscript& subscript);
  Object Evaluate(const syntax::Slice& slice);
  Object CompareFrom(const syntax::Comparison& chain, size_t link, const Object& left);
  Object MakeFunction(const syntax::FunctionDefinition& definition);

  // In comprehensions.cc.
  Object Evaluate(const syntax::Comprehension& comprehension);
  Object MakeGenerator(const syntax::Comprehension& comprehension);
  Object EvaluateElement(const syntax::Comprehension& comprehension);
  Flow RunClauses(const syntax::Comprehension& comprehension, size_t clause, const Object& source,
                  absl::FunctionRef<Flow(const Object&)> yield);

  // In statements.cc.
  Flow Execute(const syntax::Suite& suite);
  Flow Continue(Flow flow, std::span<const syntax::Statement>& rest);
  Flow Execute(const syntax::Statement& statement);
  Flow Execute(const syntax::If& branch);
  Flow Execute(const syntax::Loop& loop);
  static Flow Execute(const syntax::Jump& jump);
  Flow Execute(const syntax::Return& exit);
  void Execute(const syntax::Evaluate& statement);
  void Execute(const syntax::Assign& assign);
  void Execute(const syntax::AugmentedAssign& assign);
  void Execute(const syntax::Declare& declare);
  void Execute(const syntax::Assert& check);
  void Execute(const syntax::Define& define);
  void Execute(const syntax::Class& definition);
  void Execute(const syntax::Import& import);
  Object Decorated(const syntax::Define& define);
  void AddToClass(const syntax::Statement& statement, RecordClass& record);
  void Assign(const syntax::Expression& target, const Object& value);
  void Unpack(const syntax::Display& targets, const Object& value);

  static constexpr int kMaxNesting = 1500;

  World& world_;
  std::vector<std::shared_ptr<FieldUse>> inferred_parameters_;
  Store store_;
  ir::Builder builder_;
  ControlFlow control_;
  MemoizedCalls memoized_calls_;
  RowAlignment row_alignment_;
  std::shared_ptr<Frame> frame_;
  std::shared_ptr<const Location> caller_;
  int call_depth_ = 0;
  int nesting_ = 0;
  int64_t steps_ = 0;
  int64_t draws_ = 0;
  std::optional<int64_t> seed_;
  Phase phase_;
  bool is_aside_ = false;
};

template <typename Code>
auto Interpreter::At(const Location& location, const Code& code) {
  const auto at = builder_.At({location.line, location.column, caller_});
  const absl::Cleanup ascend = [this] { --nesting_; };
  ++nesting_;
  try {
    Charge(1);
    return code();
  } catch (Error& error) {
    error.Locate(builder_.location());
    throw;
  }
}

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_INTERPRETER_INTERPRETER_H_
