#include <algorithm>
#include <memory>

#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/differentiation.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/python/items.h"
#include "compiler/frontend/values/layout.h"
#include "compiler/frontend/values/tree_template.h"
#include "compiler/ir/assignability.h"
#include "compiler/ir/checkpoint.h"
#include "compiler/ir/custom_call.h"
#include "compiler/ir/traced_values.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

constexpr auto kInline = ir::Builder::ScopeKind::kInline;

// A function and its rules, which are called as in JAX. Those that were not given are not defined.
struct Rules {
  Object primal;
  Object jvp;
  Object forward;
  Object backward;
  Objects nondiff_argnums;
};

bool IsVariable(const Object& leaf) {
  return IsTraced(leaf) && leaf.As<Tensor>() && IsFloating(leaf.As<Tensor>()->dtype());
}

const Objects& RequirePair(const Object& result, const char* rule) {
  if (ItemsOf(result) == nullptr || ItemsOf(result)->size() != 2)
    throw Error("type", rule, ", not ", Describe(result));
  return *ItemsOf(result);
}

// Traces one call's function and rules into lambdas of its floating arguments.
class RuleTracer {
 public:
  RuleTracer(Interpreter& in, const Rules& rules, const Objects& arguments)
      : in_(in),
        rules_(rules),
        arguments_(arguments),
        positions_(ArgumentPositions(rules.nondiff_argnums, arguments.size())),
        variables_(in, Tuple{Part(false)}, IsVariable) {}

  bool has_variables() const { return !variables_.holes().type().elements().empty(); }

  Object Emit() {
    ir::Builder& builder = in_.builder();
    ir::CustomCall call{variables_.holes(), TracePrimal()};
    {
      // The innermost differentiation uses the rule. Only the differentiations around it
      // differentiate the rule itself.
      const auto outer = builder.WithDerivatives(builder.derivatives() - 1);
      if (rules_.jvp.defined()) call.jvp = TraceJvp();
      if (rules_.forward.defined()) TraceVjp(call);
    }
    return Unpack(in_, result_->layout, builder.Call(ir::IntrinsicId::kCustom, call.ToStruct()));
  }

 private:
  bool IsNondiff(size_t position) const { return std::ranges::count(positions_, position) > 0; }

  Objects Part(bool nondiff) const {
    Objects part;
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (IsNondiff(i) == nondiff) part.push_back(arguments_[i]);
    }
    return part;
  }

  // All the arguments, with `variables` in their places.
  Arguments At(const ir::Expr& variables) const {
    const Object filled = variables_.Fill(variables);
    Objects all = arguments_;
    for (size_t i = 0, next = 0; i < all.size(); ++i) {
      if (!IsNondiff(i)) all[i] = (*ItemsOf(filled))[next++];
    }
    return {std::move(all)};
  }

  Object CallRule(const Object& rule, const Object& first, const Object& second) const {
    Objects all = Part(true);
    all.insert(all.end(), {first, second});
    return in_.Call(rule, {std::move(all)});
  }

  ir::Expr Trace(const ir::Type& parameter,
                 absl::FunctionRef<ir::Expr(const ir::Expr&)> body) const {
    return in_.builder().Function(kInline, parameter, [&](const ir::Expr& pattern) {
      std::optional<ir::Expr> result;
      in_.Isolated([&] {
        result = body(pattern);
        return None{};
      });
      return *result;
    });
  }

  ir::Expr TracePrimal() {
    const auto never = in_.builder().WithDerivatives(0);
    return Trace(variables_.holes().type(), [&](const ir::Expr& variables) {
      const Packed packed = Pack(in_.Call(rules_.primal, At(variables)));
      for (const ir::Type& leaf : ir::Leaves(packed.expr.type())) {
        if (leaf.is_tensor() && leaf.spec().dtype != DType::kString) continue;
        throw Error("type", "a function with a custom derivative returns arrays, not ", leaf);
      }
      result_ = packed.annotation();
      return packed.expr;
    });
  }

  // Converts the result of a rule to the type of the function's result.
  Object AsResult(const Object& value) const {
    const Annotation strong{ir::Strong(result_->type), result_->layout};
    const Packed own = Pack(Conform(in_, value, strong));
    if (!ir::Join(strong.type, own.expr.type())) {
      throw Error("type", "the function returns ", result_->type, ", but its rule returns ",
                  own.expr.type());
    }
    const ir::Expr like = ir::MakePattern("", strong.type);
    return Unpack(in_, result_->layout,
                  ir::MapTensors(like, own.expr, [](const Tensor& wanted, const Tensor& x) {
                    Shape shape = ShapeOf(x);
                    for (int i = 0; i < x.rank(); ++i) {
                      if (wanted.dims()[i] != kUnknown) shape[i] = wanted.dims()[i];
                    }
                    return ExpectShape(x, shape);
                  }));
  }

  ir::Expr TraceJvp() const {
    const ir::Type& type = variables_.holes().type();
    return Trace(ir::Type::Struct({type, ir::Strong(type)}), [&](const ir::Expr& pair) {
      const Object primals = variables_.Fill(ir::Select(pair, 0));
      const Object given = MapTrees(
          in_, {primals, variables_.Fill(ir::Select(pair, 1))},
          [](const Objects& leaves) { return IsVariable(leaves[0]) ? leaves[1] : None{}; });
      const Object both =
          CallRule(rules_.jvp, primals, AsDerivative(in_, primals, given, "tangent"));
      const Objects& parts = RequirePair(both, "a jvp rule must return the result and its tangent");
      const Object result = AsResult(parts[0]);
      return Pack(Tuple{{result, AsDerivative(in_, result, parts[1], "tangent")}}).expr;
    });
  }

  void TraceVjp(ir::CustomCall& call) const {
    const ir::Type& type = variables_.holes().type();
    std::optional<TreeTemplate> saved;
    call.forward = Trace(type, [&](const ir::Expr& variables) {
      const Object both = in_.Call(rules_.forward, At(variables));
      const Objects& parts = RequirePair(both, "fwd must return the result and what bwd needs");
      saved.emplace(in_, parts[1], IsTraced);
      return ir::MakeStruct({Pack(AsResult(parts[0])).expr, saved->holes()});
    });
    const ir::Type given =
        ir::Type::Struct({type, saved->holes().type(), ir::Strong(result_->type)});
    call.backward = Trace(given, [&](const ir::Expr& parts) {
      const Object g = Unpack(in_, result_->layout, ir::Select(parts, 2));
      const Object terms = CallRule(rules_.backward, saved->Fill(ir::Select(parts, 1)),
                                    AsDerivative(in_, g, g, "cotangent"));
      return CotangentsOf(variables_.Fill(ir::Select(parts, 0)), terms);
    });
  }

  // Picks the cotangents of the variables out of what bwd returns for each argument.
  ir::Expr CotangentsOf(const Object& primals, const Object& terms) const {
    const size_t count = ItemsOf(primals)->size();
    if (ItemsOf(terms) == nullptr || ItemsOf(terms)->size() != count) {
      throw Error("type", "bwd must return a tuple of ", count,
                  ", with a cotangent for each argument, not ", Describe(terms));
    }
    std::vector<ir::Expr> cotangents;
    for (size_t i = 0; i < count; ++i) {
      const Object& primal = (*ItemsOf(primals))[i];
      MapTrees(in_, {primal, AsDerivative(in_, primal, (*ItemsOf(terms))[i], "cotangent")},
               [&](const Objects& leaves) {
                 if (IsVariable(leaves[0])) cotangents.push_back(Pack(leaves[1]).expr);
                 return None{};
               });
    }
    return ir::MakeStruct(std::move(cotangents));
  }

  Interpreter& in_;
  const Rules& rules_;
  const Objects& arguments_;
  const std::vector<size_t> positions_;
  const TreeTemplate variables_;
  std::optional<Annotation> result_;
};

Object CallWithRules(Interpreter& in, const Rules& rules, const Objects& arguments) {
  if (in.builder().derivatives() > 0) {
    if (RuleTracer tracer(in, rules, arguments); tracer.has_variables()) return tracer.Emit();
  }
  return in.Call(rules.primal, {arguments});
}

// Rules take every argument by position, defaults included.
Objects ByPosition(Interpreter& in, const Object& callee, Arguments arguments) {
  const auto* function = callee.As<Function>();
  if (function == nullptr && arguments.keywords.empty()) return arguments.positional;
  if (function == nullptr) throw Error("call", "pass the arguments of this function by position");
  const Signature& signature = function->definition->signature;
  const Objects bound = BindArguments(signature, std::move(arguments), in.store());
  Objects all;
  for (size_t i = 0; i < bound.size(); ++i) {
    const Signature::Passing passing = signature.parameters[i].passing;
    if (passing <= Signature::Passing::kEither) {
      all.push_back(bound[i].defined() ? bound[i] : function->defaults[i]);
    } else if (passing == Signature::Passing::kStar) {
      std::ranges::copy(*ItemsOf(bound[i]), std::back_inserter(all));
    } else if (bound[i].defined() && (passing == Signature::Passing::kKeywordOnly ||
                                      !EntriesOf(bound[i])->keys.empty())) {
      throw Error("call",
                  "a function with a custom derivative cannot be given a keyword-only argument");
    }
  }
  return all;
}

// The rule that `defjvps` makes of one function for each argument.
Object SumOfTerms(const Object& self, const Objects& terms) {
  return Builtin{Signature::Parse("rule(primals, tangents)"),
                 [self, terms](Interpreter& in, const Objects& a) {
                   const Objects& primals = *ItemsOf(a[0]);
                   const Object result = in.Call(self, {primals});
                   Object total = AsDerivative(in, result, None{}, "tangent");
                   for (size_t i = 0; i < std::min(terms.size(), primals.size()); ++i) {
                     if (terms[i].As<None>()) continue;
                     Objects given = {(*ItemsOf(a[1]))[i], result};
                     given.insert(given.end(), primals.begin(), primals.end());
                     total = MapTrees(
                         in, {total, in.Call(terms[i], {given})}, [](const Objects& leaves) {
                           return *leaves[0].As<Tensor>() + RequireTensor(leaves[1], "a tangent");
                         });
                   }
                   return Tuple{{result, total}};
                 }};
}

Native Customizing(bool forward_mode) {
  return [forward_mode](Interpreter& in, const Objects& a) {
    const CellPtr jvp = in.store().NewCell(), forward = in.store().NewCell(),
                  backward = in.store().NewCell();
    const Objects nondiff = a[1].defined() ? OneOrMany(a[1]) : Objects();
    Builtin custom{Signature::Parse("function(*args, **keywords)"),
                   [=, primal = a[0]](Interpreter& in, const Objects& given) {
                     const Objects arguments = ByPosition(in, primal, Spread(given[0], given[1]));
                     return CallWithRules(
                         in, {primal, jvp->value(), forward->value(), backward->value(), nondiff},
                         arguments);
                   }};
    const auto methods = std::make_shared<Namespace>();
    if (forward_mode) {
      methods->Define("defjvp(jvp)", [jvp](Interpreter& in, const Objects& rule) {
        in.store().Write(jvp, rule[0]);
        return rule[0];
      });
      methods->Define("defjvps(*jvps)",
                      [jvp, self = Object(custom)](Interpreter& in, const Objects& rules) {
                        in.store().Write(jvp, SumOfTerms(self, *ItemsOf(rules[0])));
                        return None{};
                      });
    } else {
      methods->Define("defvjp(fwd, bwd)",
                      [forward, backward](Interpreter& in, const Objects& rules) {
                        in.store().Write(forward, rules[0]);
                        in.store().Write(backward, rules[1]);
                        return None{};
                      });
    }
    custom.attributes = methods;
    return custom;
  };
}

// Tangents pass through unchanged, and so does a gradient for which the hook returns None.
Object GradHook(Interpreter& in, const Objects& a) {
  const auto rule = [](std::string_view declaration, Native call) {
    return Builtin{Signature::Parse(declaration), std::move(call)};
  };
  const Object& hook = a[1];
  const Rules rules{
      rule("identity(x)", [](Interpreter&, const Objects& x) { return x[0]; }),
      rule("jvp(primals, tangents)",
           [hook](Interpreter& in, const Objects& x) {
             return Tuple{{GradHook(in, {ItemsOf(x[0])->front(), hook}), ItemsOf(x[1])->front()}};
           }),
      rule("fwd(x)",
           [hook](Interpreter& in, const Objects& x) {
             return Tuple{{GradHook(in, {x[0], hook}), None{}}};
           }),
      rule("bwd(saved, g)", [hook](Interpreter& in, const Objects& x) {
        const Object changed = in.Call(hook, {{x[1]}});
        return Tuple{{changed.As<None>() ? x[1] : changed}};
      })};
  return CallWithRules(in, rules, {a[0]});
}

// A model, or its `train`, has a form of its own that makes a checkpoint of each block.
Object Checkpointed(Interpreter& outer, const Objects& a) {
  const auto* builtin = a[0].As<Builtin>();
  if (builtin != nullptr && builtin->checkpointed) return builtin->checkpointed(outer);
  return Builtin{
      Signature::Parse("checkpointed(*args, **keywords)"),
      [function = a[0]](Interpreter& in, const Objects& given) {
        const auto call = [&] { return in.Call(function, Spread(given[0], given[1])); };
        if (in.builder().derivatives() == 0) return in.Isolated(call);
        std::optional<TreeTemplate> result;
        const ir::Checkpoint checkpoint{in.builder().Function(
            kInline, [&] { return result.emplace(in, in.Isolated(call), IsTraced).holes(); })};
        return result->Fill(in.builder().Call(ir::IntrinsicId::kCheckpoint, checkpoint.ToStruct()));
      }};
}

}  // namespace

void AddCustomRules(Namespace& tb) {
  tb.Define("checkpoint(f)", Checkpointed);
  tb.Define("custom_jvp(f, nondiff_argnums=())", Customizing(true));
  tb.Define("custom_vjp(f, nondiff_argnums=())", Customizing(false));
  tb.Define("grad_hook(x, f)", GradHook);
}

}  // namespace tributary::frontend
