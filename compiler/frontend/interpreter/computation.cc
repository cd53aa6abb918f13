#include "compiler/frontend/interpreter/computation.h"

#include <optional>
#include <utility>

#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/values/placed.h"
#include "compiler/frontend/values/secrets.h"
#include "compiler/ir/traced_values.h"
#include "compiler/mergeable/form.h"
#include "compiler/passes/rewriter.h"
#include "compiler/program.h"

namespace tributary::frontend {
namespace {

// Annotations are evaluated only here, so those of ordinary functions may say anything.
std::optional<Annotation> Declared(Interpreter& in, const Function& function,
                                   const syntax::ExpressionPtr& annotation) {
  if (annotation == nullptr) return std::nullopt;
  return Located(annotation->location,
                 [&] { return ToAnnotation(in, in.EvaluateIn(function.enclosing, *annotation)); });
}

std::optional<Annotation> OfDataset(Interpreter& in, const std::string& name) {
  const Object rows = in.world().RowsOf(name, std::nullopt);
  if (!rows.defined()) return std::nullopt;
  const Annotation member = ToAnnotation(in, rows);
  in.NoteInferredParameter(rows.As<RecordClass>()->use);
  return Annotation{ir::Type::Placed(member.type, ir::Placement::kClients),
                    {Layout::Kind::kOpaque, {member.layout}}};
}

std::vector<Annotation> ParameterTypes(Interpreter& in, const Function& function,
                                       const Annotation* state) {
  const syntax::FunctionDefinition& definition = *function.definition;
  std::vector<Annotation> types;
  for (const Signature::Parameter& parameter : definition.signature.parameters) {
    if (parameter.default_text || parameter.passing == Signature::Passing::kStar ||
        parameter.passing == Signature::Passing::kDoubleStar) {
      throw Error("annotation", "the parameters of a computation have no defaults and no stars")
          .Help("for a setting with a default, use tb.param");
    }
    std::optional<Annotation> type = Declared(in, function, definition.annotations[types.size()]);
    if (!type && types.empty() && state != nullptr) type = *state;
    if (!type) type = OfDataset(in, parameter.name);
    if (!type) {
      throw Error("annotation", "the parameter '", parameter.name,
                  "' of a computation needs a type")
          .Help(parameter.name == "state"
                    ? "a state has the type that a computation named initialize returns"
                    : "annotate it, as in x: Clients[float32[None, 3]], or give a dataset of that "
                      "name");
    }
    types.push_back(WithPartyNamed(*std::move(type), parameter.name));
  }
  return types;
}

// Several parameters form one named struct; a lone one is the parameter itself.
Annotation Together(const std::vector<Annotation>& types, const std::vector<std::string>& names) {
  if (types.size() == 1) return {ir::Strong(types[0].type), types[0].layout};
  std::vector<ir::Type> elements;
  Layout layout{Layout::Kind::kTuple};
  for (const Annotation& type : types) {
    elements.push_back(ir::Strong(type.type));
    layout.children.push_back(type.layout);
  }
  return {ir::Type::Struct(std::move(elements), names), std::move(layout)};
}

std::vector<std::string> ParameterNames(const Function& function) {
  std::vector<std::string> names;
  names.reserve(function.definition->signature.parameters.size());
  for (const Signature::Parameter& parameter : function.definition->signature.parameters) {
    names.push_back(parameter.name);
  }
  return names;
}

// A Python scalar stays weak inside a computation, and becomes strong at its boundary.
Object Run(Interpreter& in, const Function& function, Objects arguments,
           const std::vector<std::optional<Annotation>>& types,
           const std::optional<Annotation>& result) {
  const syntax::FunctionDefinition& definition = *function.definition;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!types[i]) continue;
    // A parameter whose party has no name takes the party of its argument.
    const Opaque* const placed = AsPlaced(arguments[i]);
    const Annotation type = WithPartyNamed(*types[i], placed ? placed->expr.type().party() : "");
    const std::string what =
        absl::StrCat("the argument '", definition.signature.parameters[i].name, "' of ",
                     definition.signature.name, " does not have its declared type");
    arguments[i] = Unpack(in, type.layout, PackAs(in, arguments[i], type, "type", what));
  }
  const Object value = in.CallBound(function, arguments);
  in.NoteWholeUseWithin(value);
  return Located(definition.location, [&] {
    Packed packed =
        result ? Packed{PackAs(in, value, *result, "type",
                               definition.signature.name + " does not return its declared type"),
                        result->layout}
               : Pack(value);
    const Object strong =
        Unpack(in, packed.layout, ir::MatchWeakness(packed.expr, ir::Strong(packed.expr.type())));
    return result ? ConcealAs(in, strong, result->type) : strong;
  });
}

Object ConformNextState(Interpreter& in, const Object& result, const Annotation& state) {
  const Object pair = AsPlaced(result) && AsPlaced(result)->member.children.size() == 2
                          ? Unzip(in, result)
                          : result;
  const Objects* const items = ItemsOf(pair);
  if (items == nullptr || items->size() != 2) return result;
  return Tuple{{ConcealAs(in, Conform(in, (*items)[0], state), state.type), (*items)[1]}};
}

TracedComputation TracePlain(Interpreter& in, const Function& function, ProcessRole role) {
  const std::vector<Annotation> types = ParameterTypes(in, function, role.state);
  const std::vector<std::string> names = ParameterNames(function);
  const std::optional<Annotation> declared = Declared(in, function, function.definition->result);
  const Annotation parameter = Together(types, names);
  const bool is_step = role.is_step && !types.empty();
  const Annotation state = is_step ? Together({types[0]}, {}) : parameter;

  Packed traced = TraceFunction(in, ir::Builder::ScopeKind::kFederated,
                                types.empty() ? nullptr : &parameter, [&](const Object& given) {
                                  const Objects arguments = types.empty()       ? Objects()
                                                            : types.size() == 1 ? Objects{given}
                                                                                : *ItemsOf(given);
                                  const Object result = Run(in, function, arguments,
                                                            {types.begin(), types.end()}, declared);
                                  return is_step ? ConformNextState(in, result, state) : result;
                                });
  if (is_step) CheckStepResult(state.type, traced.expr.type().result());
  if (declared && !is_step) {
    const ir::Lambda& lambda = *traced.expr.As<ir::Lambda>();
    const ir::Expr widened = ir::MakePattern("", ir::Strong(declared->type));
    traced.expr = ir::MakeLambda(lambda.parameter, ir::MakeBlock({{widened, lambda.body}}, widened),
                                 traced.expr.location());
  }
  return {traced.expr, traced.expr.type(), names, std::move(traced.layout)};
}

TracedComputation TraceMergeable(Interpreter& in, const Objects& parts, ProcessRole role) {
  const TracedComputation up_to_merge = TraceComputation(in, parts[0], {role.state});
  const TracedComputation merge = TraceComputation(in, parts[1]);
  const TracedComputation after_merge = TraceComputation(in, parts[2], {role.state});
  const ir::Expr lambda =
      ir::MergeableForm(up_to_merge.lambda, merge.lambda, after_merge.lambda).ToComputation();
  const ir::Type* const parameter = lambda.type().parameter();
  return {lambda,
          ir::Type::Function(parameter ? std::optional(*parameter) : std::nullopt,
                             after_merge.type.result()),
          up_to_merge.parameters, after_merge.result};
}

}  // namespace

const Function& FunctionOf(const Object& computation) {
  const Object& first = computation.As<Computation>()->parts[0];
  return first.As<Function>() ? *first.As<Function>() : FunctionOf(first);
}

TracedComputation TraceComputation(Interpreter& in, const Object& computation, ProcessRole role) {
  const Computation& self = *computation.As<Computation>();
  const auto at = in.builder().At(self.location);
  if (self.parts.size() > 1)
    return Located(self.location, [&] { return TraceMergeable(in, self.parts, role); });
  const auto from = in.CalledFrom(self.location.caller);
  try {
    return TracePlain(in, FunctionOf(computation), role);
  } catch (Error& error) {
    error.Locate(self.location);
    if (self.location.caller && !error.location().caller) error.CalledFrom(*self.location.caller);
    throw;
  }
}

// The callee is traced again for each call, so that its random draws are new ones.
Object CallComputation(Interpreter& in, const Object& computation, Arguments arguments) {
  const Function& function = FunctionOf(computation);
  const Objects bound =
      BindArguments(function.definition->signature, std::move(arguments), in.store());
  if (computation.As<Computation>()->parts.size() == 1) {
    std::vector<std::optional<Annotation>> types;
    for (const syntax::ExpressionPtr& annotation : function.definition->annotations) {
      types.push_back(Declared(in, function, annotation));
    }
    return Run(in, function, bound, types, Declared(in, function, function.definition->result));
  }
  const TracedComputation callee = TraceComputation(in, computation);
  std::optional<ir::Expr> argument;
  if (!bound.empty()) {
    const Annotation parameter = Together(ParameterTypes(in, function, nullptr), {});
    argument = PackAs(in, bound.size() == 1 ? bound[0] : Tuple{bound}, parameter, "type",
                      "the arguments do not have the types that up_to_merge declares");
  }
  return Unpack(in, callee.result, ir::Rewriter(in.builder()).Inline(callee.lambda, argument));
}

}  // namespace tributary::frontend
