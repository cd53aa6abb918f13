#include <algorithm>
#include <utility>

#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/values/layout.h"
#include "compiler/frontend/values/placed.h"
#include "compiler/ir/assignability.h"
#include "compiler/ir/list_loops.h"
#include "compiler/ir/traced_values.h"

namespace tributary::frontend {
namespace {

using ir::IntrinsicId;

constexpr auto kLocal = ir::Builder::ScopeKind::kLocal;

Opaque Zipped(Interpreter& in, const Object& value) { return *Zip(in, value).As<Opaque>(); }

bool IsServer(const Object& placement) {
  const auto* where = placement.As<ir::Placement>();
  if (where == nullptr)
    throw Error("type", "a placement is tb.SERVER or tb.CLIENTS, not ", Describe(placement));
  return *where == ir::Placement::kServer;
}

// Wraps an intrinsic whose result has the same containers as its argument.
Native Keeping(IntrinsicId id) {
  return [id](Interpreter& in, const Objects& a) {
    const Opaque value = Zipped(in, a[0]);
    return Opaque{in.builder().Call(id, value.expr), value.member};
  };
}

// Accepts TensorFlow Federated's form federated_map(f, (a, b)), by spreading the pair if `f` cannot
// take it as one value.
Objects SpreadIfNeeded(const Object& callee, const Objects& arguments) {
  const auto* function = callee.As<Function>();
  if (function == nullptr || arguments.size() != 1 || ItemsOf(arguments[0]) == nullptr)
    return arguments;
  const auto& parameters = function->definition->signature.parameters;
  const bool needs_more = parameters.size() > 1 &&
                          parameters[1].passing <= Signature::Passing::kEither &&
                          !parameters[1].default_text;
  return needs_more ? *ItemsOf(arguments[0]) : arguments;
}

// Whatever in the arguments has no placement is the same everywhere, and is passed on as it is.
Object Map(Interpreter& in, const Objects& a) {
  Objects placed = TreeLeaves(in, a[1]);
  std::erase_if(placed, [](const Object& leaf) { return !AsPlaced(leaf); });
  if (placed.empty()) {
    throw Error("placement", "federated_map needs a value at the server or at the clients")
        .Help("call the function directly, also on secrets, or use tb.federated_eval");
  }
  const bool is_lone = placed.size() == 1;
  return MapPlaced(in, Zipped(in, is_lone ? placed[0] : Tuple{placed}), [&](const Object& members) {
    size_t next = 0;
    const Object arguments = MapTrees(in, {a[1]}, [&](const Objects& leaf) {
      return !AsPlaced(leaf[0]) ? leaf[0] : is_lone ? members : (*ItemsOf(members))[next++];
    });
    return in.Call(a[0], {SpreadIfNeeded(a[0], *ItemsOf(arguments))});
  });
}

Object Place(Interpreter& in, const Objects& a) {
  const Packed value = Pack(a[0]);
  const IntrinsicId id =
      IsServer(a[1]) ? IntrinsicId::kValueAtServer : IntrinsicId::kValueAtClients;
  return Opaque{in.builder().Call(id, value.expr), value.layout};
}

Object Eval(Interpreter& in, const Objects& a) {
  const IntrinsicId id = IsServer(a[1]) ? IntrinsicId::kEvalAtServer : IntrinsicId::kEvalAtClients;
  const Packed function =
      TraceFunction(in, kLocal, nullptr, [&](const Object&) { return in.Call(a[0], {}); });
  return Opaque{in.builder().Call(id, function.expr), function.layout};
}

Object Mean(Interpreter& in, const Objects& a) {
  if (IsAbsent(a[1])) return Keeping(IntrinsicId::kMean)(in, a);
  const Opaque value = Zipped(in, a[0]);
  const ir::Expr both = ir::MakeStruct({value.expr, Zipped(in, a[1]).expr});
  return Opaque{in.builder().Call(IntrinsicId::kWeightedMean, both), value.member};
}

// Traces `function` on two values, and conforms its result to the type `accumulator`.
Packed TraceBinary(Interpreter& in, const Object& function, const Annotation& accumulator,
                   const Annotation& other) {
  const Annotation pair{ir::Type::Struct({accumulator.type, other.type}),
                        {Layout::Kind::kTuple, {accumulator.layout, other.layout}}};
  return TraceFunction(in, kLocal, &pair, [&](const Object& given) {
    return Conform(in, in.Call(function, {*ItemsOf(given)}), accumulator);
  });
}

// Widens an accumulator's type to cover `next`, as a loop would.
ir::Type Widen(const ir::Type& type, const ir::Type& next) {
  if (type.is_struct() && next.is_struct() && type.elements().size() == next.elements().size()) {
    std::vector<ir::Type> elements;
    for (size_t i = 0; i < type.elements().size(); ++i)
      elements.push_back(Widen(type.elements()[i], next.elements()[i]));
    return type.WithChildren(std::move(elements));
  }
  if (!type.is_tensor() || !next.is_tensor()) return ir::Join(type, next).value_or(type);
  return ir::Type::Tensor(Join(type.spec(), next.spec()).value_or(type.spec()));
}

Object Aggregate(Interpreter& in, const Objects& a) {
  const Opaque value = Zipped(in, a[0]);
  const Annotation member{value.expr.type().member(), value.member};
  Annotation total = Pack(a[1]).annotation();
  if (!total.type.is_local())
    throw Error("placement", "zero must not be placed, but it is ", total.type);
  // Python scalars in `zero` first take the dtypes that accumulating gives them, and then turn
  // strong.
  for (const bool strong : {false, true}) {
    for (std::optional<ir::Type> before; before != total.type;) {
      before = total.type = strong ? ir::Strong(total.type) : total.type;
      const Annotation loose{ir::Type::Struct({total.type, member.type}),
                             {Layout::Kind::kTuple, {total.layout, member.layout}}};
      const Packed step = TraceFunction(in, kLocal, &loose, [&](const Object& given) {
        // Only the containers are made alike, since the dtypes are still to be found.
        return MapTrees(in, {ItemsOf(given)->front(), in.Call(a[2], {*ItemsOf(given)})},
                        [](const Objects& leaves) { return leaves[1]; });
      });
      total.type = Widen(total.type, step.expr.type().result());
      if (strong)
        total.type = Widen(total.type, TraceBinary(in, a[3], total, total).expr.type().result());
    }
  }
  const ir::Expr zero = PackAs(in, a[1], total, "type", "zero is not an accumulator");
  const Packed accumulate = TraceBinary(in, a[2], total, member);
  const Packed merge = TraceBinary(in, a[3], total, total);
  const Packed report = TraceFunction(
      in, kLocal, &total, [&](const Object& given) { return in.Call(a[4], {{given}}); });
  const ir::Expr parts =
      ir::MakeStruct({value.expr, zero, accumulate.expr, merge.expr, report.expr});
  return Opaque{in.builder().Call(IntrinsicId::kAggregate, parts), report.layout};
}

// The partial is a list of the clients' values, so each is copied once, when the server stacks
// them.
Object Gather(Interpreter& in, const Objects& a) {
  ir::Builder& builder = in.builder();
  const Opaque pair = Zipped(in, Tuple{a});
  const ir::Type& member = pair.expr.type().member();
  const ir::Type list = ir::Type::Sequence(member.elements()[0]);
  const ir::Expr empty = ir::MakeEmptyList(list);
  const ir::Expr accumulate =
      builder.Function(kLocal, ir::Type::Struct({list, member}), [&](const ir::Expr& both) {
        const ir::Expr total = ir::Select(both, 0), own = ir::Select(both, 1);
        return builder.Branch(
            ir::ToTensor(ir::Select(own, 1)),
            [&] { return ir::Push(builder, total, ir::Select(own, 0)); }, [&] { return total; });
      });
  const ir::Expr merge =
      builder.Function(kLocal, ir::Type::Struct({list, list}), [&](const ir::Expr& both) {
        const ir::Expr later = ir::PushAll(builder, ir::Select(both, 1), empty);
        return ir::PushAll(builder, later, ir::Select(both, 0));
      });
  const ir::Expr report = builder.Function(kLocal, list, [&](const ir::Expr& all) {
    return ir::StackList(builder, all, ir::Length(builder, all));
  });
  const ir::Expr parts = ir::MakeStruct({pair.expr, empty, accumulate, merge, report});
  return Opaque{builder.Call(IntrinsicId::kAggregate, parts), pair.member.children[0]};
}

}  // namespace

void AddFederatedBlocks(Namespace& ops) { ops.Define("gather(x, is_included)", Gather); }

void AddFederated(Namespace& tb) {
  tb.Add("SERVER", ir::Placement::kServer);
  tb.Add("CLIENTS", ir::Placement::kClients);
  tb.Define("federated_broadcast(x)", Keeping(IntrinsicId::kBroadcast));
  tb.Define("federated_map(f, *values)", Map);
  tb.Define("federated_zip(*values)", [](Interpreter& in, const Objects& a) {
    return Zip(in, ItemsOf(a[0])->size() == 1 ? ItemsOf(a[0])->front() : a[0]);
  });
  tb.Define("federated_value(x, placement)", Place);
  tb.Define("federated_eval(f, placement)", Eval);
  tb.Define("federated_sum(x)", Keeping(IntrinsicId::kSum));
  tb.Define("federated_min(x)", Keeping(IntrinsicId::kMin));
  tb.Define("federated_max(x)", Keeping(IntrinsicId::kMax));
  tb.Define("federated_mean(x, weight=None)", Mean);
  tb.Define("federated_aggregate(x, zero, accumulate, merge, report)", Aggregate);
}

}  // namespace tributary::frontend
