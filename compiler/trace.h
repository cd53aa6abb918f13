#ifndef TRIBUTARY_COMPILER_TRACE_H_
#define TRIBUTARY_COMPILER_TRACE_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/ir/builder.h"
#include "compiler/program.h"

// A Tracer makes a program out of C++ functions on tensors. Each function runs once, on tensors
// that have types but no elements, while the tracing mode records its ops and those of any backward
// pass. C++ loops are therefore unrolled, and C++ code cannot branch on an element.
namespace tributary {

// A named struct, at one placement.
using Fields = std::map<std::string, Tensor>;
using FieldSpecs = std::map<std::string, TensorSpec>;

// Provides the federated intrinsics, with the meaning that they have in the program language. They
// throw an Error on values of the wrong type or placement.
class Tracer {
 public:
  // Fields at the server or at the clients.
  using Placed = ir::Expr;
  using Nullary = std::function<Fields()>;
  using Unary = std::function<Fields(const Fields&)>;
  using Binary = std::function<Fields(const Fields&, const Fields&)>;

  // Gives the result of `main`, `initialize` or `evaluate`, or the state and metrics of `step`.
  using Body = std::function<std::vector<Placed>(Tracer&)>;
  // Traces each entry point, and splits it into stages in mergeable form.
  static absl::StatusOr<Program> Trace(const std::map<std::string, Body>& entry_points);

  // Declares the entry point's next parameter. One at the clients binds to the dataset of that
  // name.
  Placed Parameter(const std::string& name, ir::Placement placement, const FieldSpecs& fields,
                   Caller caller = Caller::current());

  Placed Eval(const Nullary& function, ir::Placement placement, Caller caller = Caller::current());
  Placed Broadcast(const Placed& x, Caller caller = Caller::current());
  Placed Map(const Unary& function, const Placed& x, Caller caller = Caller::current());
  Placed Map(const Binary& function, const Placed& a, const Placed& b,
             Caller caller = Caller::current());

  Placed Sum(const Placed& x, Caller caller = Caller::current());
  Placed Min(const Placed& x, Caller caller = Caller::current());
  Placed Max(const Placed& x, Caller caller = Caller::current());
  Placed Mean(const Placed& x, Caller caller = Caller::current());
  // `weight` has one field, a scalar.
  Placed Mean(const Placed& x, const Placed& weight, Caller caller = Caller::current());
  // Folds each slice of the clients from `zero`, and then merges the slices in order.
  Placed Aggregate(const Placed& x, const Fields& zero, const Binary& accumulate,
                   const Binary& merge, const Unary& report, Caller caller = Caller::current());

 private:
  // Gives each building block the line of C++ that it comes from.
  struct Lines final : Mode {
    explicit Lines(ir::Builder& tracing) : builder(tracing) {}
    Handled Handle(const BoundOp& call) override;

    ir::Builder& builder;
  };

  Tracer() = default;

  ir::Expr Lambda(const Body& body);
  ir::Expr Traced(absl::FunctionRef<Fields()> function);
  ir::Expr Local(const Unary& function, const ir::Type& parameter);
  ir::Expr Local(const Binary& function, const ir::Type& pair);
  Placed Call(ir::IntrinsicId id, Caller caller, absl::FunctionRef<ir::Expr()> argument);

  ir::Builder builder_;
  Lines lines_{builder_};
  ModeGuard guard_{lines_};
  ir::Builder::Scope scope_{builder_, ir::Builder::ScopeKind::kFederated};
  std::vector<std::string> names_;
  std::vector<ir::Expr> parameters_;
  int64_t functions_ = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_COMPILER_TRACE_H_
