#include "compiler/ir/builder.h"

#include <algorithm>
#include <memory>
#include <ranges>

#include "base/error.h"
#include "compiler/ir/secrets.h"
#include "tensor/autograd/record.h"
#include "tensor/ops/kernel_cache.h"
#include "tensor/ops/op_table.h"
#include "tensor/ragged/kind.h"

namespace tributary::ir {
namespace {

// A result up to this size is always folded. A larger one is folded only if its operands are as
// large.
constexpr int64_t kFoldedElements = 256;
constexpr int64_t kMaxConstantElements = int64_t{1} << 26;
// The most elements that all folding together may read and write.
constexpr int64_t kMaxFoldedElements = int64_t{1} << 31;

struct Traced {
  Expr expr;
};

// This kind overrides no op, because a builder intercepts its ops first.
struct Plain : KindOf<Plain> {
  std::string name() const override { return "traced"; }
  bool overrides() const override { return false; }
};

template <typename Kind>
struct TracedAs final : Kind, Traced {
  explicit TracedAs(const Expr& traced) : Traced{traced} {}
  const void* identity() const override { return &expr.node(); }
};

// A branch that shared such an array would keep it in memory even when the branch is not taken.
bool IsLargeFill(const Op& op, const std::vector<Expr>& operands, const Type& result) {
  constexpr int64_t kLeastBytes = 1 << 20;
  return op.primitive->traits.rows == RowRule::kBroadcast && operands[0].As<Literal>() &&
         StaticBytes(result).value_or(0) >= kLeastBytes;
}

}  // namespace

Tensor ToTensor(const Expr& expr) {
  if (const auto* literal = expr.As<Literal>()) return literal->value.Detach();
  const TensorSpec& spec = expr.type().spec();
  if (spec.ragged_depth > 0)
    return Tensor::OfKind(spec, std::make_shared<TracedAs<ragged::Kind>>(expr));
  return Tensor::OfKind(spec, std::make_shared<TracedAs<Plain>>(expr));
}

Expr ToExpr(const Tensor& tensor) {
  // The literal holds a copy, so that a later change in place does not affect it.
  if (tensor.is_dense()) return MakeLiteral(tensor.Detach());
  if (const auto* traced = tensor.kind<Traced>()) return traced->expr;
  if (tensor.is_wrapper()) return ToExpr(tensor.Unwrap());
  if (const auto* stored = tensor.kind<ragged::Stored>()) {
    return MakeOp(OpTable::Get().At("ops.ragged"),
                  {ToExpr(stored->rows.values), ToExpr(stored->rows.offsets)}, {});
  }
  if (tensor.kind<ragged::Size>()) {
    throw Error("type", "the size of a ragged axis is not one number")
        .Help("tb.ragged.lengths gives one for each row");
  }
  throw Error("type", "a program cannot hold a ", tensor.kind()->name(), " tensor");
}

Builder::Scope::Scope(Builder& builder, ScopeKind kind)
    : builder_(builder), kind_(kind), id_(builder.is_open_.size()) {
  builder.is_open_.push_back(false);
}

Expr Builder::Scope::Declare(const Type& type, const std::string& name) {
  Expr pattern = MakePattern(name, type, builder_.location_);
  Adopt(pattern);
  return pattern;
}

void Builder::Scope::Adopt(const Expr& pattern) {
  for (const Expr& variable : Leaves(pattern)) builder_.scope_of_.emplace(variable, id_);
}

Expr Builder::Scope::Close(std::optional<Expr> parameter, const Expr& result) {
  const auto entered = Enter();
  builder_.CheckVisible(result);
  const Location& at = builder_.location_;
  return MakeLambda(std::move(parameter), MakeBlock(std::move(bindings_), result, at), at);
}

void Builder::Push(Scope& scope) {
  open_.push_back(&scope);
  is_open_[scope.id_] = true;
}

void Builder::Pop() {
  const Scope* const scope = open_.back();
  open_.pop_back();
  is_open_[scope->id_] = !open_.empty() && open_.back() == scope;
}

bool Builder::IsVisible(const Expr& leaf) const {
  const auto scope = scope_of_.find(leaf);
  return scope == scope_of_.end() || is_open_[scope->second];
}

void Builder::CheckVisible(const Expr& expr) const {
  if (expr.As<Lambda>()) return;
  ForEachChild(expr, [this](const Expr& child) { CheckVisible(child); });
  if (!IsVisible(expr)) {
    throw Error("scope", "this value was computed in a branch, loop or function that has ended")
        .Help("return the value, or assign it to a variable, instead of capturing it");
  }
}

void Builder::Suggest(const Expr& leaf, std::string_view name) {
  const auto* variable = leaf.As<Reference>();
  if (variable && variable->name.empty() && scope_of_.contains(leaf)) variable->name = name;
}

void Builder::SuggestDerivative(const Expr& leaf, const Expr& variable) {
  const std::string& name = variable.As<Reference>()->name;
  if (!name.empty()) Suggest(leaf, "d_" + name);
}

const OpCall* Builder::ProducerOf(const Expr& variable) const {
  const auto found = producers_.find(variable);
  return found == producers_.end() ? nullptr : found->second.As<OpCall>();
}

Expr Builder::Emit(const Expr& value, const std::string& name) {
  Expr pattern = MakePattern(name, value.type(), location_);
  Bind(pattern, value);
  return pattern;
}

void Builder::Bind(const Expr& pattern, const Expr& value) {
  if (!in_scope()) throw Error("scope", "this needs a run: move it inside a @tb.computation");
  Scope& scope = *open_.back();
  if (value.node().is_federated && scope.kind_ == ScopeKind::kLocal) {
    throw Error("placement", "a function that runs at one placement cannot use placed values")
        .Help(
            "call federated intrinsics in the computation, and pass their results to "
            "tb.federated_map");
  }
  if (value.node().is_federated && scope.kind_ == ScopeKind::kInline) {
    throw Error("placement",
                "a federated intrinsic cannot be inside tb.grad, or inside a branch "
                "or loop that depends on run-time values")
        .Help(
            "differentiate or branch inside the function given to tb.federated_map, or make the "
            "condition a constant");
  }
  const auto* call = value.As<ir::Call>();
  emitted_ += 1 + (call ? call->function.node().operations : 0);
  prints_ +=
      call && call->function.node().has_effect && CalledIntrinsic(value) != IntrinsicId::kFail;
  if (emitted_ > kMaxBindings) {
    throw Error("limit", "the program expands to more than ", kMaxBindings, " operations");
  }
  CheckVisible(value);
  scope.Adopt(pattern);
  scope.bindings_.push_back({pattern, value});
}

Expr Builder::Call(IntrinsicId id, const Expr& argument, const std::string& name) {
  return Emit(MakeIntrinsicCall(id, argument, location_), name);
}

Expr Builder::Apply(const Op& op, const std::vector<Expr>& operands, const Attributes& attributes) {
  Tensors tensors;
  tensors.reserve(operands.size());
  for (const Expr& operand : operands) tensors.push_back(ToTensor(operand));
  return ToExpr(Trace(op, tensors, attributes));
}

std::optional<Tensor> Builder::Fold(const Op& op, const Tensors& operands,
                                    const Attributes& attributes) {
  const OpSite site = Resolve(op, operands, attributes);
  int64_t elements = 0;
  for (const Tensor& operand : operands) elements += operand.size();
  if (in_scope() && site.result.size() > std::max(elements, kFoldedElements)) return std::nullopt;
  folded_ += elements + site.result.size();
  if (site.result.size() > kMaxConstantElements || folded_ > kMaxFoldedElements) {
    if (in_scope()) return std::nullopt;
    throw Error(
        "limit",
        "at compile time an array has at most 2^26 elements, and all ops together handle 2^31")
        .Help("compute it inside a function that a computation calls");
  }
  try {
    return RunKernel(op, site, operands);
  } catch (const Error&) {
    // Inside a function, the op must fail only if a run reaches it, so it is left unfolded.
    if (!in_scope()) throw;
    return std::nullopt;
  }
}

// One node for each scalar constant, so that equal ops are seen to be equal.
Expr Builder::Intern(const Tensor& tensor) {
  if (!tensor.is_dense() || tensor.rank() > 0 || tensor.dtype() == DType::kString) {
    return ToExpr(tensor);
  }
  const std::tuple key(tensor.dtype(), tensor.weak(), std::string(tensor.bytes()));
  const auto known = scalars_.find(key);
  return (known != scalars_.end() ? known : scalars_.emplace(key, ToExpr(tensor)).first)->second;
}

Handled Builder::Handle(const BoundOp& call) {
  const Op& op = call.op();
  if (!op.primitive) return std::nullopt;
  const Tensors operands = call.tensors();
  for (const Tensor& x : operands) {
    if (x.is_dense() || (x.kind<Traced>() && (!x.overrides() || op.primitive->evaluate))) continue;
    return std::nullopt;
  }
  const Attributes attributes = call.attributes();
  return autograd::Record(op, operands, attributes, Trace(op, operands, attributes));
}

// Takes a part of a ragged value from the op that packed it. A ragged value is then built only
// where it leaves a block, and its ops fuse as dense ones do.
std::optional<Expr> Builder::KnownPart(const Op& op, const Expr& ragged) const {
  const OpCall* const call = ragged.As<OpCall>() ? ragged.As<OpCall>() : ProducerOf(ragged);
  if (call == nullptr || call->op->name() != "ops.ragged") return std::nullopt;
  if (op.name() == "ops.ragged_values") return call->operands[0];
  return op.name() == "ops.ragged_offsets" ? std::optional(call->operands[1]) : std::nullopt;
}

Tensor Builder::Trace(const Op& op, const Tensors& operands, const Attributes& attributes) {
  if (!op.primitive->evaluate && std::ranges::all_of(operands, &Tensor::is_dense)) {
    if (std::optional<Tensor> folded = Fold(op, operands, attributes)) return *std::move(folded);
  }
  std::vector<Expr> exprs;
  exprs.reserve(operands.size());
  for (const Tensor& operand : operands) exprs.push_back(Intern(operand));
  if (op.primitive->evaluate) {
    if (const std::optional<Expr> part = KnownPart(op, exprs[0])) return ToTensor(*part);
  }
  if (!in_scope()) return ToTensor(MakeOp(op, exprs, attributes, location_));

  std::tuple key(&op, exprs, attributes);
  for (const Scope* const scope : std::views::reverse(open_)) {
    const auto known = scope->emitted_ops_.find(key);
    if (known != scope->emitted_ops_.end()) {
      if (scope != open_.back() && IsLargeFill(op, exprs, known->second.type())) break;
      return ToTensor(known->second);
    }
    // The search stops at a function's boundary. Recomputing a value there is cheaper than sending
    // it, and the function has a different random key.
    if (scope->kind_ != ScopeKind::kInline) break;
  }
  const Expr call = MakeOp(op, std::move(exprs), attributes, location_);
  const Expr variable = Emit(call);
  producers_.emplace(variable, call);
  open_.back()->emitted_ops_.emplace(std::move(key), variable);
  return ToTensor(variable);
}

Expr Builder::Function(ScopeKind kind, const Type& parameter, Body body) {
  Scope scope(*this, kind);
  const auto entered = scope.Enter();
  const Expr pattern = scope.Declare(parameter);
  return scope.Close(pattern, body(pattern));
}

Expr Builder::Function(ScopeKind kind, Thunk body) {
  Scope scope(*this, kind);
  const auto entered = scope.Enter();
  return scope.Close(std::nullopt, body());
}

Expr Builder::Branch(const Tensor& condition, Thunk then_body, Thunk else_body) {
  if (condition.is_dense()) return condition.As<bool>() ? then_body() : else_body();
  const Expr then_branch = Function(ScopeKind::kInline, then_body);
  const Expr else_branch = Function(ScopeKind::kInline, else_body);
  return Emit(MakeIf(ToExpr(condition), then_branch, else_branch, location_));
}

Expr Builder::Loop(const Type& state, const Expr& initial, Body condition, Body body) {
  for (Type type = WithSecretsOf(state, initial.type());;) {
    const Expr test = Function(ScopeKind::kInline, type, condition);
    const Expr step = Function(ScopeKind::kInline, type, body);
    const Type wider = WithSecretsOf(type, step.type().result());
    if (std::exchange(type, wider) == wider) return Emit(MakeWhile(test, step, initial, location_));
  }
}

}  // namespace tributary::ir
