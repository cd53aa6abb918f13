#include "compiler/frontend/library/differentiation.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "compiler/autodiff/forward.h"
#include "compiler/autodiff/reverse.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/python/items.h"
#include "compiler/frontend/python/operators.h"
#include "compiler/frontend/values/layout.h"
#include "compiler/frontend/values/text.h"
#include "compiler/ir/traced_values.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

Packed PackVariables(const Objects& arguments) {
  Packed packed = Pack(Tuple{arguments});
  for (const ir::Type& leaf : ir::Leaves(packed.expr.type())) {
    if (leaf.is_tensor() && IsFloating(leaf.spec().dtype)) continue;
    throw Error(leaf.is_placed() ? "placement" : "no-derivative",
                "there is no derivative with respect to ", leaf)
        .Help(leaf.is_placed() ? "differentiate inside the function given to tb.federated_map"
                               : "only floating arrays have derivatives; leave the others out with "
                                 "argnums, or close over them");
  }
  return packed;
}

// A function, traced at a point. With `has_aux` it returns its outputs and then something more.
class Subject {
 public:
  Subject(Interpreter& in, const Objects& variables, bool has_aux,
          absl::FunctionRef<Object(const Objects&)> call)
      : in_(in), has_aux_(has_aux), point_(PackVariables(variables)), function_(Trace(call)) {
    const ir::Type& result = function_.expr.type().result();
    for (const ir::Type& leaf : ir::Leaves(has_aux ? result.elements()[0] : result)) {
      if (!leaf.is_tensor() || leaf.spec().dtype == DType::kString) {
        throw Error("no-derivative", "a function that returns ", leaf, " has no derivative")
            .Help("pass has_aux=True to return it beside the arrays");
      }
      outputs_.push_back(true);
    }
    outputs_.resize(ir::Leaves(result).size(), false);
  }

  const Packed& point() const { return point_; }
  const ir::Expr& lambda() const { return function_.expr; }
  const ir::Mask& outputs() const { return outputs_; }

  Object Whole(const ir::Expr& result) const { return Unpack(in_, function_.layout, result); }
  Object Output(const ir::Expr& result) const {
    return has_aux_ ? ItemsOf(Whole(result))->front() : Whole(result);
  }
  // A tuple of `items` and, if there is one, the auxiliary result.
  Object WithAux(Objects items, const ir::Expr& result) const {
    if (has_aux_) items.push_back(ItemsOf(Whole(result))->back());
    return Tuple{std::move(items)};
  }
  // The derivative with respect to a Python float is a Python float too.
  Object LikePoint(const ir::Expr& derivative) const {
    return Unpack(in_, point_.layout, ir::MatchWeakness(derivative, point_.expr.type()));
  }

 private:
  Packed Trace(absl::FunctionRef<Object(const Objects&)> call) {
    const auto deeper = in_.builder().WithDerivatives(in_.builder().derivatives() + 1);
    const Annotation parameter = point_.annotation();
    return TraceFunction(
        in_, ir::Builder::ScopeKind::kInline, &parameter, [&](const Object& given) {
          Object result = call(*ItemsOf(given));
          if (has_aux_ && (ItemsOf(result) == nullptr || ItemsOf(result)->size() != 2)) {
            throw Error("type", "with has_aux the function must return a pair, not ",
                        Describe(result));
          }
          return result;
        });
  }

  Interpreter& in_;
  bool has_aux_;
  Packed point_;
  Packed function_;
  ir::Mask outputs_;
};

// The reverse mode of a function, from which tb.grad and its relatives take their results.
class Reversal {
 public:
  Reversal(Interpreter& in, const Subject& subject, bool has_several)
      : in_(in),
        subject_(subject),
        has_several_(has_several),
        vjp_(in.builder(), subject.lambda(), subject.point().expr, subject.outputs()) {}

  Object Gradient(bool with_value, bool has_aux) {
    const Object loss = subject_.Output(vjp_.result());
    const auto* scalar = loss.As<Tensor>();
    if (scalar == nullptr || scalar->rank() > 0 || !IsFloating(scalar->dtype())) {
      throw Error("no-derivative",
                  "a gradient needs a function that returns one floating number, not ",
                  Describe(loss))
          .Help(ItemsOf(loss) && !has_aux ? "pass has_aux=True to return more beside it"
                                          : "reduce it with tb.sum or tb.mean");
    }
    const Object gradient = Chosen(subject_.LikePoint(vjp_.PullBack({AsType(1, scalar->dtype())})));
    return with_value ? Tuple{{subject_.Whole(vjp_.result()), gradient}}
                      : Returned(gradient, has_aux);
  }

  Object Jacobian(bool has_aux) {
    const Object output = subject_.Output(vjp_.result());
    Tensors seeds(TreeLeaves(in_, output).size());
    Tensor* seed = seeds.data();
    return Returned(MapTrees(in_, {output},
                             [&](const Objects& leaf) {
                               const ir::Expr blocks = Rows(*leaf[0].As<Tensor>(), *seed, seeds);
                               *seed++ = {};
                               return Chosen(Unpack(in_, subject_.point().layout, blocks));
                             }),
                    has_aux);
  }

 private:
  Object Chosen(const Object& tuple) const {
    return has_several_ ? tuple : ItemsOf(tuple)->front();
  }
  Object Returned(const Object& derivative, bool has_aux) const {
    return has_aux ? subject_.WithAux({derivative}, vjp_.result()) : derivative;
  }

  // One backward pass for each element of `y`, whose cotangent is `seed`, one of `seeds`.
  ir::Expr Rows(const Tensor& y, Tensor& seed, const Tensors& seeds) {
    if (y.rank() == 0) {
      seed = AsType(1, y.dtype());
      return vjp_.PullBack(seeds);
    }
    const Shape shape = ShapeOf(y);
    const Tensor count = ElementCount(shape);
    const auto stacked = [](Shape outer, const Tensor& x) {
      std::ranges::copy(ShapeOf(x), std::back_inserter(outer));
      return outer;
    };
    const ir::Expr& point = subject_.point().expr;
    const ir::Expr empty = ir::MapTensors(
        point, [&](const Tensor& x) { return Full(stacked({count}, x), 0, x.dtype()); });
    const ir::Expr initial = ir::MakeStruct({ir::ToExpr(0), empty});
    const auto row_of = [](const ir::Expr& state) { return ir::ToTensor(ir::Select(state, 0)); };
    const ir::Expr last = in_.builder().Loop(
        initial.type(), initial,
        [&](const ir::Expr& state) { return ir::ToExpr(row_of(state) < count); },
        [&](const ir::Expr& state) {
          seed = Reshape(AsType(Equal(Iota(count), row_of(state)), y.dtype()), shape);
          const ir::Expr filled =
              ir::MapTensors(ir::Select(state, 1), vjp_.PullBack(seeds),
                             [&](const Tensor& rows, const Tensor& row) {
                               return Scatter(rows, row_of(state), row, 0, false);
                             });
          return ir::MakeStruct({ir::ToExpr(row_of(state) + 1), filled});
        });
    return ir::MapTensors(ir::Select(last, 1), point, [&](const Tensor& rows, const Tensor& x) {
      return Reshape(rows, stacked(shape, x));
    });
  }

  Interpreter& in_;
  const Subject& subject_;
  bool has_several_;
  ir::Vjp vjp_;
};

using Finish = Object (*)(Reversal& reversal, bool has_aux);

// The function that `finish` makes of `function`, with respect to its arguments `argnums`.
Object Transformed(const Object& function, const Object& argnums, bool has_aux, Finish finish) {
  const bool has_several = ItemsOf(argnums) != nullptr;
  const Objects numbers = OneOrMany(argnums.defined() ? argnums : Tensor(0));
  const auto call = [=](Interpreter& in, const Objects& given) {
    Arguments arguments = Spread(given[0], given[1]);
    const std::vector<size_t> positions = ArgumentPositions(numbers, arguments.positional.size());
    Objects variables;
    for (const size_t position : positions) variables.push_back(arguments.positional[position]);
    const Subject subject(in, variables, has_aux, [&](const Objects& traced) {
      for (size_t i = 0; i < positions.size(); ++i) arguments.positional[positions[i]] = traced[i];
      return in.Call(function, arguments);
    });
    Reversal reversal(in, subject, has_several);
    return finish(reversal, has_aux);
  };
  return Builtin{Signature::Parse("derivative(*args, **keywords)"), call};
}

Native Transformation(Finish finish) {
  return [finish](Interpreter& in, const Objects& a) {
    return Transformed(a[0], a[1], IsKnownTrue(in, a[2], "has_aux"), finish);
  };
}

Object JacobianOf(Reversal& reversal, bool has_aux) { return reversal.Jacobian(has_aux); }

Object Hessian(Interpreter& in, const Objects& a) {
  const bool has_aux = IsKnownTrue(in, a[2], "has_aux");
  return Transformed(Transformed(a[0], a[1], has_aux, JacobianOf), a[1], has_aux, JacobianOf);
}

Object MakeVjp(Interpreter& in, const Objects& a) {
  const Subject subject(in, *ItemsOf(a[1]), IsKnownTrue(in, a[2], "has_aux"),
                        [&](const Objects& traced) { return in.Call(a[0], {traced}); });
  const auto vjp = std::make_shared<ir::Vjp>(in.builder(), subject.lambda(), subject.point().expr,
                                             subject.outputs());
  const auto pull_back = [subject, vjp](Interpreter& in, const Objects& given) {
    Tensors seeds;
    for (const Object& leaf :
         TreeLeaves(in, AsDerivative(in, subject.Output(vjp->result()), given[0], "cotangent"))) {
      seeds.push_back(*leaf.As<Tensor>());
    }
    return subject.LikePoint(vjp->PullBack(seeds));
  };
  return subject.WithAux(
      {subject.Output(vjp->result()), Builtin{Signature::Parse("pullback(cotangent)"), pull_back}},
      vjp->result());
}

Object Jvp(Interpreter& in, ir::ForwardMode& mode, const Objects& a) {
  if (ItemsOf(a[1]) == nullptr || ItemsOf(a[2]) == nullptr) {
    throw Error("type", "primals and tangents must be tuples, with one item for each argument")
        .Help("write tb.jvp(f, (x,), (v,))");
  }
  const Subject subject(in, *ItemsOf(a[1]), IsKnownTrue(in, a[3], "has_aux"),
                        [&](const Objects& traced) { return in.Call(a[0], {traced}); });
  const ir::Expr tangents = Pack(AsDerivative(in, a[1], a[2], "tangent")).expr;
  const ir::ForwardMode::Dual dual =
      mode.Jvp(in.builder(), subject.lambda(), {subject.point().expr, tangents}, subject.outputs());
  const Object output = subject.Output(dual.value);
  int next = 0;
  const Object tangent = MapTrees(in, {output}, [&](const Objects& leaf) {
    const Tensor& y = *leaf[0].As<Tensor>();
    const Tensor t = ir::ToTensor(ir::Select(dual.tangent, next++));
    return Cast(IsFloating(y.dtype()) ? t : ZerosLike(y), y.dtype(), y.weak());
  });
  return subject.WithAux({output, tangent}, dual.value);
}

}  // namespace

std::vector<size_t> ArgumentPositions(const Objects& numbers, size_t count) {
  std::vector<size_t> positions;
  for (const Object& number : numbers) {
    const int64_t at = RequireConstantInt(number, "the number of an argument");
    if (at >= static_cast<int64_t>(count) || at < -static_cast<int64_t>(count)) {
      throw Error("call", "argument ", at,
                  " is chosen by its number, so it must be passed by position");
    }
    const size_t position = Position(number, count);
    if (std::ranges::count(positions, position) > 0)
      throw Error("call", "argument ", at, " is chosen twice");
    positions.push_back(position);
  }
  return positions;
}

Object AsDerivative(Interpreter& in, const Object& primal, const Object& given,
                    std::string_view what) {
  const Object whole =
      IsAbsent(given) ? MapTrees(in, {primal}, [](const Objects&) { return None{}; }) : given;
  return MapTrees(in, {primal, whole}, [what](const Objects& leaves) -> Object {
    const auto* x = leaves[0].As<Tensor>();
    if (x == nullptr || x->dtype() == DType::kString) return None{};
    if (leaves[1].As<None>() || !IsFloating(x->dtype())) return ZerosLike(*x);
    const Tensor d = RequireTensor(leaves[1], absl::StrCat("a ", what));
    const bool has_shape = CanUnify(x->dims(), d.dims());
    if (!has_shape || (d.dtype() != x->dtype() && !d.weak() && !x->weak())) {
      throw Error(has_shape ? "type" : "shape", "the ", what, " of ", x->spec(), " cannot be ",
                  Describe(d));
    }
    return ExpectShape(AsType(d, x->dtype()), ShapeOf(*x));
  });
}

void AddDifferentiation(Namespace& tb) {
  tb.Define("grad(f, argnums=0, has_aux=False)",
            Transformation([](Reversal& r, bool has_aux) { return r.Gradient(false, has_aux); }));
  tb.Define("value_and_grad(f, argnums=0, has_aux=False)",
            Transformation([](Reversal& r, bool has_aux) { return r.Gradient(true, has_aux); }));
  tb.Define("jacobian(f, argnums=0, has_aux=False)", Transformation(JacobianOf));
  tb.Define("jacrev(f, argnums=0, has_aux=False)", Transformation(JacobianOf));
  tb.Define("hessian(f, argnums=0, has_aux=False)", Hessian);
  tb.Define("vjp(f, *primals, has_aux=False)", MakeVjp);
  tb.Define("jvp(f, primals, tangents, has_aux=False)",
            [mode = std::make_shared<ir::ForwardMode>()](Interpreter& in, const Objects& a) {
              return Jvp(in, *mode, a);
            });
  tb.Define("stop_gradient(x)", [](Interpreter& in, const Objects& a) {
    return MapTrees(in, a, [](const Objects& leaf) {
      return FromTensor(StopGradient(RequireTensor(leaf[0], "x")));
    });
  });
}

}  // namespace tributary::frontend
