#include "compiler/ir/blocks.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/asset.h"
#include "compiler/ir/assignability.h"
#include "secure/sharing/kind.h"
#include "tensor/ops/op.h"
#include "tensor/ops/secrecy.h"

namespace tributary::ir {
namespace {

Expr Make(Node::Kind kind, Type type, const Location& at) {
  auto node = std::make_shared<Node>(std::move(kind), std::move(type), at);
  node->size = node->type.size();
  node->is_federated = node->type.Contains(Type::Kind::kPlaced);
  node->touches_secret = node->type.has_secret();
  if (const auto* intrinsic = std::get_if<Intrinsic>(&node->kind)) {
    node->is_federated |= IsJoint(intrinsic->id);
    node->has_effect = HasTrait(intrinsic->id, trait::kHasEffect);
  }
  if (const auto* op = std::get_if<OpCall>(&node->kind)) node->can_fail = op->can_fail;
  if (const auto* block = std::get_if<Block>(&node->kind))
    node->operations = std::ssize(block->bindings);
  Expr expr(node);
  ForEachChild(expr, [&node](const Expr& child) {
    node->depth = std::max(node->depth, child.node().depth + 1);
    node->size += child.node().size;
    node->operations += child.node().operations;
    node->can_fail |= child.node().can_fail;
    node->is_federated |= child.node().is_federated;
    node->touches_secret |= child.node().touches_secret;
    node->has_effect |= child.node().has_effect;
  });
  if (node->depth > kMaxExprDepth || node->size > kMaxExprSize) {
    throw Error("limit", "the program is too ",
                node->depth > kMaxExprDepth ? "deeply nested" : "large");
  }
  return expr;
}

void CheckPattern(const Expr& pattern) {
  if (const auto* parts = pattern.As<Struct>()) {
    for (const Expr& part : parts->elements) CheckPattern(part);
  } else if (!pattern.As<Reference>()) {
    throw Error("type", "only variables, and structs of them, can be bound");
  }
}

void CheckCondition(const Type& type) {
  if (type.has_secret()) throw SecretLeak("a branch, a loop or an assertion");
  CheckAssignable(Type::Scalar(DType::kBool), type, "type", "a condition is one boolean");
}

// Returns the result type of a branch, or of a part of a loop.
const Type& CheckLocalLambda(const Expr& lambda, bool has_parameter) {
  if (!lambda.As<Lambda>() || (lambda.type().parameter() != nullptr) != has_parameter) {
    throw Error("type", "expected a lambda with ", has_parameter ? "one" : "no", " parameter");
  }
  if (lambda.node().is_federated) {
    throw Error("placement", "a branch or loop that depends on data cannot use a placed value");
  }
  return lambda.type().result();
}

// Every function that an intrinsic is given runs on one client or on the server, but for the
// up_to_merge of a mergeable form.
void CheckFunctionsAreLocal(IntrinsicId id, const Expr& argument) {
  if (!argument.type().Contains(Type::Kind::kFunction)) return;
  for (const Expr& part : Leaves(argument)) {
    const bool is_slice =
        id == IntrinsicId::kSubrounds && part.type().Contains(Type::Kind::kPlaced);
    if (part.As<Lambda>() && part.node().touches_secret && !HasTrait(id, trait::kTakesSecretCode)) {
      throw Error("secret-leak", "the function given to ", Info(id).name, " uses a secret")
          .Help("compute on secrets in the computation itself, or open them with tb.secret.reveal");
    }
    if (part.As<Lambda>() && part.node().is_federated && !is_slice) {
      throw Error("placement", "the function given to ", Info(id).name, " uses a placed value")
          .Help(
              "pass the value to tb.federated_map as an argument, after tb.federated_broadcast "
              "if it is at the server");
    }
  }
}

void AppendLeaves(const Expr& expr, std::vector<Expr>& leaves) {
  if (!expr.type().is_struct()) return leaves.push_back(expr);
  for (int64_t i = 0; i < std::ssize(expr.type().elements()); ++i) {
    AppendLeaves(Select(expr, i), leaves);
  }
}

Expr AssembleNext(const Type& shape, const Expr*& next) {
  if (!shape.is_struct()) return *next++;
  std::vector<Expr> elements;
  for (const Type& element : shape.elements()) elements.push_back(AssembleNext(element, next));
  return MakeStruct(std::move(elements), shape.names());
}

}  // namespace

Expr MakeReference(std::string name, Type type, const Location& at) {
  if (type.is_struct()) throw Error("type", "a variable cannot be a struct");
  return Make(Reference{std::move(name)}, std::move(type), at);
}

Expr MakePattern(const std::string& name, const Type& type, const Location& at) {
  std::vector<Expr> variables;
  for (Type& leaf : Leaves(type)) variables.push_back(MakeReference(name, std::move(leaf), at));
  return Assemble(type, variables);
}

Expr MakeSelection(Expr source, int64_t index, const Location& at) {
  const Type whole = source.type();
  if (!whole.is_struct() || index < 0 || index >= std::ssize(whole.elements())) {
    throw Error("type", whole, " has no element ", index);
  }
  return Make(Selection{std::move(source), static_cast<int>(index)}, whole.elements()[index], at);
}

Expr MakeStruct(std::vector<Expr> elements, std::vector<std::string> names, const Location& at) {
  std::vector<Type> types;
  types.reserve(elements.size());
  for (const Expr& element : elements) types.push_back(element.type());
  return Make(Struct{std::move(elements)}, Type::Struct(std::move(types), std::move(names)), at);
}

Expr MakeLambda(std::optional<Expr> parameter, Expr body, const Location& at) {
  if (parameter) CheckPattern(*parameter);
  Type type =
      Type::Function(parameter ? std::optional(parameter->type()) : std::nullopt, body.type());
  for (const Type& side : type.elements()) {
    if (side.Contains(Type::Kind::kFunction)) {
      throw Error("type", "a lambda cannot take or return a function");
    }
  }
  return Make(Lambda{std::move(parameter), std::move(body)}, std::move(type), at);
}

Expr MakeMemoizedFunction(std::string name, const Expr& lambda) {
  CheckLocalLambda(lambda, true);
  CheckScopes(lambda);
  Lambda named = *lambda.As<Lambda>();
  named.name = std::move(name);
  return Make(std::move(named), lambda.type(), lambda.location());
}

Expr MakeCall(Expr function, std::optional<Expr> argument, const Location& at) {
  const Type type = function.type();
  if (!type.is_function() || (type.parameter() != nullptr) != argument.has_value()) {
    throw Error("type", type, " cannot be called with ", argument ? "one" : "no", " argument");
  }
  if (argument) {
    CheckAssignable(*type.parameter(), argument->type(), "type", "the argument does not fit");
    if (const auto* called = function.As<Intrinsic>())
      CheckFunctionsAreLocal(called->id, *argument);
  }
  return Make(Call{std::move(function), std::move(argument)}, type.result(), at);
}

Expr MakeBlock(std::vector<Binding> bindings, Expr result, const Location& at) {
  for (const Binding& binding : bindings) {
    CheckPattern(binding.pattern);
    CheckAssignable(binding.pattern.type(), binding.value.type(), "type",
                    "the value does not fit its variables");
  }
  Type type = result.type();
  return Make(Block{std::move(bindings), std::move(result)}, std::move(type), at);
}

Expr MakeLiteral(Tensor value, const Location& at) {
  Type type = Type::Tensor(value.spec());
  return Make(Literal{std::move(value)}, std::move(type), at);
}

Expr MakeEmptyList(Type type, const Location& at) {
  if (!type.is_list()) throw Error("type", type, " is not a sequence or a stack");
  return Make(Literal{}, std::move(type), at);
}

Expr MakeData(Data::Source source, const Location& at) {
  const TensorSpec spec{.dtype = DType::kInt64, .weak = source != Data::Source::kKey};
  return Make(Data{source}, Type::Tensor(spec), at);
}

bool IsData(const Expr& node, Data::Source source) {
  return node.As<Data>() && node.As<Data>()->source == source;
}

Error OnlyAtClients(Data::Source source) {
  return Error("placement", source == Data::Source::kClient ? "tb.client_index" : "tb.staleness",
               "() has no value at the server")
      .Help("call it in a function that tb.federated_map runs at the clients");
}

Expr MakeParameter(std::string name, DType dtype, const Location& at) {
  return Make(Data{Data::Source::kParameter, std::move(name)},
              Type::Tensor({.dtype = dtype, .weak = true}), at);
}

Expr MakeAsset(std::shared_ptr<Asset> asset, const Location& at) {
  Type type = Type::Tensor(asset->spec());
  return Make(Data{Data::Source::kAsset, "", std::move(asset)}, std::move(type), at);
}

Expr MakeIntrinsic(IntrinsicId id, const Type& parameter, const Location& at) {
  return Make(Intrinsic{id}, Type::Function(parameter, Info(id).result(parameter)), at);
}

Expr MakeIntrinsicCall(IntrinsicId id, Expr argument, const Location& at) {
  Expr function = MakeIntrinsic(id, argument.type(), at);
  return MakeCall(std::move(function), std::move(argument), at);
}

Expr MakeOp(const Op& op, std::vector<Expr> operands, Attributes attributes, const Location& at) {
  if (!op.primitive) throw Error("type", op.name(), " is not a primitive");
  std::vector<Operand> described;
  for (const Expr& operand : operands) {
    if (!operand.type().is_tensor())
      throw Error("type", op.name(), " cannot take ", operand.type());
    const auto* literal = operand.As<Literal>();
    described.push_back({operand.type().spec(), literal ? &literal->value : nullptr});
  }
  const OpSite site = Resolve(op, described, attributes);
  if (site.result.secret) secret::CheckSupported(op, described);
  return Make(OpCall{&op, std::move(operands), std::move(attributes), CanFail(op, site)},
              Type::Tensor(site.result), at);
}

Expr MakeIf(Expr condition, Expr then_branch, Expr else_branch, const Location& at) {
  CheckCondition(condition.type());
  const Type& then_type = CheckLocalLambda(then_branch, false);
  const Type& else_type = CheckLocalLambda(else_branch, false);
  std::optional<Type> type = Join(then_type, else_type);
  if (!type) throw Error("type", "one branch gives ", then_type, ", and the other ", else_type);
  return Make(If{std::move(condition), std::move(then_branch), std::move(else_branch)},
              *std::move(type), at);
}

Expr MakeWhile(Expr condition, Expr body, Expr initial, const Location& at) {
  CheckCondition(CheckLocalLambda(condition, true));
  const Type& next = CheckLocalLambda(body, true);
  Type state = *body.type().parameter();
  CheckAssignable(*condition.type().parameter(), state, "type",
                  "the condition cannot take the state");
  CheckAssignable(state, initial.type(), "type", "the loop cannot start from this value");
  CheckAssignable(state, next, "type", "the loop's body changes the type of its state");
  return Make(While{std::move(condition), std::move(body), std::move(initial)}, std::move(state),
              at);
}

Expr Select(const Expr& source, int64_t index) {
  const auto* written = source.As<Struct>();
  return written ? written->elements.at(index) : MakeSelection(source, index, source.location());
}

std::vector<Expr> Leaves(const Expr& expr) {
  std::vector<Expr> leaves;
  AppendLeaves(expr, leaves);
  return leaves;
}

Expr Assemble(const Type& shape, std::span<const Expr> leaves) {
  const Expr* next = leaves.data();
  return AssembleNext(shape, next);
}

bool IsMemoizedFunction(const Expr& expr) {
  return expr.As<Lambda>() && !expr.As<Lambda>()->name.empty();
}

std::optional<IntrinsicId> CalledIntrinsic(const Expr& expr) {
  const auto* call = expr.As<Call>();
  const auto* intrinsic = call ? call->function.As<Intrinsic>() : nullptr;
  return intrinsic ? std::optional(intrinsic->id) : std::nullopt;
}

const Expr& ArgumentOf(const Expr& call) { return *call.As<Call>()->argument; }

const Expr& ParameterOf(const Expr& lambda) { return *lambda.As<Lambda>()->parameter; }

std::span<const Binding> BindingsOf(const Expr& lambda) {
  const auto* block = lambda.As<Lambda>()->body.As<Block>();
  return block ? block->bindings : std::span<const Binding>();
}

const Expr& ResultOf(const Expr& lambda) {
  const Expr& body = lambda.As<Lambda>()->body;
  return body.As<Block>() ? body.As<Block>()->result : body;
}

}  // namespace tributary::ir
