#include <algorithm>
#include <utility>

#include "compiler/autodiff/reverse.h"
#include "compiler/frontend/interpreter.h"
#include "compiler/frontend/items.h"
#include "compiler/frontend/layout.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/operators.h"
#include "compiler/ir/traced_values.h"
#include "tensor/functions.h"

namespace tributary::frontend {
namespace {

struct Gradient {
  Value function;
  Values argnums;
  bool has_several;
  bool has_aux;
  bool with_value;
};

// Python floats become arrays, whose derivatives can be infinite without failing.
Packed PackVariables(const Values& arguments) {
  Packed packed = Pack(Tuple{arguments});
  for (const ir::Type& leaf : ir::Leaves(packed.expr.type())) {
    if (leaf.is_tensor() && IsFloating(leaf.spec().dtype)) continue;
    throw Error(leaf.is_placed() ? "placement" : "no-derivative",
                "there is no derivative with respect to ", leaf)
        .Help(leaf.is_placed()
                  ? "differentiate inside the function given to tb.federated_map"
                  : "only floating arrays have gradients; choose the arguments with argnums");
  }
  packed.expr = ir::MatchWeakness(packed.expr, ir::Strong(packed.expr.type()));
  return packed;
}

void CheckIsLoss(const Value& result, bool has_aux) {
  const Values* const pair = ItemsOf(result);
  if (has_aux && (pair == nullptr || pair->size() != 2)) {
    throw Error("type", "with has_aux the function must return a pair, not ", Describe(result));
  }
  const Value& loss = has_aux ? pair->front() : result;
  const auto* scalar = loss.As<Tensor>();
  if (scalar == nullptr || scalar->rank() > 0 || !IsFloating(scalar->dtype())) {
    throw Error("no-derivative",
                "a gradient needs a function that returns one floating number, not ",
                Describe(loss))
        .Help(pair && !has_aux ? "pass has_aux=True to return more beside it"
                               : "reduce it with tb.sum or tb.mean");
  }
}

Value Differentiate(Interpreter& in, const Gradient& gradient, Arguments arguments) {
  std::vector<size_t> positions;
  Values variables;
  for (const Value& argnum : gradient.argnums) {
    const int64_t count = std::ssize(arguments.positional);
    if (const int64_t at = RequireConstantInt(argnum, "argnums"); at >= count || at < -count) {
      throw Error("call", "argument ", at,
                  " is to be differentiated, so it must be passed by position");
    }
    const size_t position = Position(argnum, count);
    if (std::ranges::count(positions, position) > 0)
      throw Error("call", "argnums names an argument twice");
    positions.push_back(position);
    variables.push_back(arguments.positional[position]);
  }
  const Packed point = PackVariables(variables);
  const Annotation parameter = point.annotation();
  const Packed function =
      TraceFunction(in, ir::Builder::ScopeKind::kInline, &parameter, [&](const Value& given) {
        for (size_t i = 0; i < positions.size(); ++i)
          arguments.positional[positions[i]] = (*ItemsOf(given))[i];
        Value result = in.Call(gradient.function, arguments);
        CheckIsLoss(result, gradient.has_aux);
        return result;
      });

  ir::Vjp vjp(in.builder(), function.expr, point.expr);
  const std::vector<ir::Expr> results = ir::Leaves(vjp.result());
  Tensors seeds(results.size());
  seeds[0] = AsType(1, results[0].type().spec().dtype);
  Value derivative = Unpack(in, point.layout, vjp.PullBack(seeds));
  if (!gradient.has_several) derivative = Value(ItemsOf(derivative)->front());
  const Value value = Unpack(in, function.layout, vjp.result());
  if (gradient.with_value) return Tuple{{value, derivative}};
  return gradient.has_aux ? Tuple{{derivative, ItemsOf(value)->back()}} : derivative;
}

Native MakeGradient(bool with_value) {
  return [with_value](Interpreter& in, const Values& a) {
    const Values* const several = ItemsOf(a[1]);
    const Gradient gradient{
        a[0], several ? *several : Values{a[1].defined() ? a[1] : Tensor(0)}, several != nullptr,
        a[2].defined() && RequireConstantInt(Truth(in, a[2]), "has_aux"), with_value};
    return Builtin{Signature::Parse("gradient(*args, **keywords)"),
                   [gradient](Interpreter& in, const Values& given) {
                     return Differentiate(in, gradient, Spread(given[0], given[1]));
                   }};
  };
}

}  // namespace

void AddDifferentiation(Namespace& tb) {
  tb.Define("grad(f, argnums=0, has_aux=False)", MakeGradient(false));
  tb.Define("value_and_grad(f, argnums=0, has_aux=False)", MakeGradient(true));
  tb.Define("stop_gradient(x)", [](Interpreter& in, const Values& a) {
    return MapTrees(in, a,
                    [](const Values& leaf) { return StopGradient(RequireTensor(leaf[0], "x")); });
  });
}

}  // namespace tributary::frontend
