#include "compiler/trace.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "compiler/encoding.h"
#include "compiler/mergeable/split.h"
#include "tensor/core_functions.h"
#include "tensor/draws.h"

namespace tributary {
namespace {

using ir::IntrinsicId;

constexpr auto kLocal = ir::Builder::ScopeKind::kLocal;

ir::Expr Pack(const Fields& fields) {
  std::vector<ir::Expr> elements;
  std::vector<std::string> names;
  for (const auto& [name, x] : fields) {
    if (!x.defined()) throw Error("call", "the field '", name, "' is not defined");
    elements.push_back(ir::ToExpr(Strong(x)));
    names.push_back(name);
  }
  return ir::MakeStruct(std::move(elements), std::move(names));
}

Fields Unpack(const ir::Expr& expr) {
  Fields fields;
  for (const std::string& name : expr.type().names())
    fields.emplace(name, ir::ToTensor(ir::Select(expr, std::ssize(fields))));
  return fields;
}

}  // namespace

absl::StatusOr<Program> Tracer::Trace(const std::map<std::string, Body>& entry_points) {
  return Catch(kRefused, [&] {
    std::vector<ir::Entry> entries;
    std::vector<Program::Declaration> declarations;
    for (const auto& [name, body] : entry_points) {
      if (!Program::IsEntryPoint(name))
        throw Error("call", "an entry point is main, initialize, step or evaluate, not ", name);
      std::vector<std::string> parameters;
      const ir::Expr lambda = [&] {
        Tracer tracer;
        const ir::Expr traced = tracer.Lambda(body);
        parameters = tracer.names_;
        return traced;
      }();
      entries.push_back(ir::Split(name, parameters, lambda));
      declarations.push_back({name, lambda.type()});
    }
    return StoreLargeConstants({std::move(entries), {}, std::move(declarations)});
  });
}

Handled Tracer::Lines::Handle(const BoundOp& call) {
  const auto at = builder.At(LocationOf(CurrentCaller()));
  return Located(builder.location(), [&call] { return call.PassOn(); });
}

ir::Expr Tracer::Lambda(const Body& body) {
  const auto entered = scope_.Enter();
  const std::vector<Placed> results = body(*this);
  std::optional<ir::Expr> parameter;
  if (!parameters_.empty())
    parameter = parameters_.size() == 1 ? parameters_[0] : ir::MakeStruct(parameters_, names_);
  return scope_.Close(parameter, results.size() == 1 ? results[0] : ir::MakeStruct(results));
}

// Each function makes its own random draws, from the key of the place where it runs.
ir::Expr Tracer::Traced(absl::FunctionRef<Fields()> function) {
  const SeedGuard seed(FoldKey(ir::ToTensor(ir::MakeData(ir::Data::Source::kKey)), functions_++));
  return Pack(function());
}

ir::Expr Tracer::Local(const Unary& function, const ir::Type& parameter) {
  return builder_.Function(kLocal, parameter, [&](const ir::Expr& x) {
    return Traced([&] { return function(Unpack(x)); });
  });
}

ir::Expr Tracer::Local(const Binary& function, const ir::Type& pair) {
  return builder_.Function(kLocal, pair, [&](const ir::Expr& x) {
    return Traced([&] { return function(Unpack(ir::Select(x, 0)), Unpack(ir::Select(x, 1))); });
  });
}

Tracer::Placed Tracer::Call(IntrinsicId id, Caller caller, absl::FunctionRef<ir::Expr()> argument) {
  const auto at = builder_.At(LocationOf(caller));
  return Located(builder_.location(), [&] { return builder_.Call(id, argument()); });
}

Tracer::Placed Tracer::Parameter(const std::string& name, ir::Placement placement,
                                 const FieldSpecs& fields, Caller caller) {
  const auto at = builder_.At(LocationOf(caller));
  std::vector<ir::Type> types;
  std::vector<std::string> names;
  for (const auto& [field, spec] : fields) {
    types.push_back(ir::Type::Tensor(spec));
    names.push_back(field);
  }
  const ir::Type member = ir::Type::Struct(std::move(types), std::move(names));
  names_.push_back(name);
  return parameters_.emplace_back(scope_.Declare(ir::Type::Placed(member, placement), name));
}

Tracer::Placed Tracer::Eval(const Nullary& function, ir::Placement placement, Caller caller) {
  const bool at_server = placement == ir::Placement::kServer;
  return Call(at_server ? IntrinsicId::kEvalAtServer : IntrinsicId::kEvalAtClients, caller,
              [&] { return builder_.Function(kLocal, [&] { return Traced(function); }); });
}

Tracer::Placed Tracer::Broadcast(const Placed& x, Caller caller) {
  return Call(IntrinsicId::kBroadcast, caller, [&] { return x; });
}

Tracer::Placed Tracer::Map(const Unary& function, const Placed& x, Caller caller) {
  return Call(IntrinsicId::kMap, caller,
              [&] { return ir::MakeStruct({Local(function, x.type().member()), x}); });
}

Tracer::Placed Tracer::Map(const Binary& function, const Placed& a, const Placed& b,
                           Caller caller) {
  const Placed pair = Call(IntrinsicId::kZip, caller, [&] { return ir::MakeStruct({a, b}); });
  return Call(IntrinsicId::kMap, caller,
              [&] { return ir::MakeStruct({Local(function, pair.type().member()), pair}); });
}

Tracer::Placed Tracer::Sum(const Placed& x, Caller caller) {
  return Call(IntrinsicId::kSum, caller, [&] { return x; });
}

Tracer::Placed Tracer::Min(const Placed& x, Caller caller) {
  return Call(IntrinsicId::kMin, caller, [&] { return x; });
}

Tracer::Placed Tracer::Max(const Placed& x, Caller caller) {
  return Call(IntrinsicId::kMax, caller, [&] { return x; });
}

Tracer::Placed Tracer::Mean(const Placed& x, Caller caller) {
  return Call(IntrinsicId::kMean, caller, [&] { return x; });
}

Tracer::Placed Tracer::Mean(const Placed& x, const Placed& weight, Caller caller) {
  const Placed scalar = Call(IntrinsicId::kMap, caller, [&] {
    const ir::Type& fields = weight.type().member();
    if (fields.elements().size() != 1) throw Error("type", "a weight has one field, not ", fields);
    const auto first = [](const ir::Expr& all) { return ir::Select(all, 0); };
    return ir::MakeStruct({builder_.Function(kLocal, fields, first), weight});
  });
  return Call(IntrinsicId::kWeightedMean, caller, [&] { return ir::MakeStruct({x, scalar}); });
}

Tracer::Placed Tracer::Aggregate(const Placed& x, const Fields& zero, const Binary& accumulate,
                                 const Binary& merge, const Unary& report, Caller caller) {
  return Call(IntrinsicId::kAggregate, caller, [&] {
    const ir::Expr start = Pack(zero);
    const ir::Type& total = start.type();
    return ir::MakeStruct({x, start,
                           Local(accumulate, ir::Type::Struct({total, x.type().member()})),
                           Local(merge, ir::Type::Struct({total, total})), Local(report, total)});
  });
}

}  // namespace tributary
