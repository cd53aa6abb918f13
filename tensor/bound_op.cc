#include "tensor/bound_op.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/spelling.h"
#include "tensor/autograd/record.h"
#include "tensor/dispatch.h"
#include "tensor/ops/kernel_cache.h"

namespace tributary {
namespace {

template <typename Visit>
void ForEach(const std::vector<Argument>& arguments, const Visit& visit) {
  for (const Argument& argument : arguments) ForEachTensor(argument, visit);
}

bool Lists(Kinds kinds, const TensorKind& kind) {
  return std::ranges::any_of(kinds, [&](const TensorKind* one) { return one->IsSameKind(kind); });
}

Error NotImplemented(const Op& op, Kinds kinds) {
  const auto write = [](std::string* text, const TensorKind* kind) { *text += kind->name(); };
  return Error("override", "the required op ", op.name(), " is not implemented by ",
               kinds.size() == 1 ? "the kind " : "any of the kinds ",
               absl::StrJoin(kinds, ", ", write))
      .Help("it has no definition in other ops, so a kind's Handle must take it");
}

bool WrapsRows(const Tensor& x) { return x.is_wrapper() && x.spec().ragged_depth > 0; }

// Moves the wrappers of a ragged tensor onto its values, so that they do not hide its rows from an
// op.
Tensor WithRowsOutside(const Tensor& x) {
  if (!WrapsRows(x)) return x;
  return Apply("ops.ragged", {Apply("ops.ragged_values", {x}), Apply("ops.ragged_offsets", {x})});
}

}  // namespace

BoundOp::BoundOp(const Op& op, std::vector<Argument> arguments)
    : op_(&op), arguments_(std::move(arguments)) {}

BoundOp::BoundOp(const Op& primitive, const Tensors& operands, const Attributes& attributes)
    : op_(&primitive) {
  CheckArity(primitive, operands.size(), attributes);
  arguments_.reserve(primitive.types.size());
  auto operand = operands.begin();
  auto attribute = attributes.begin();
  for (const ArgumentType& type : primitive.types) {
    if (type.kind == ArgumentKind::kTensor) {
      arguments_.emplace_back(*operand++);
    } else if (type.kind == ArgumentKind::kTensors) {
      arguments_.emplace_back(Tensors(operand, operands.end()));
    } else if (type.kind == ArgumentKind::kShape) {
      arguments_.emplace_back(Shape(operand, operands.end()));
    } else {
      std::visit([this](const auto& value) { arguments_.emplace_back(value); }, *attribute++);
    }
  }
}

const Argument& BoundOp::Find(std::string_view parameter, size_t alternative) const {
  for (size_t i = 0; i < arguments_.size(); ++i) {
    if (op_->signature.parameters[i].name != parameter) continue;
    if (static_cast<size_t>(op_->types[i].kind) == alternative) return arguments_[i];
    throw Error("call", "the parameter '", parameter, "' of ", name(), " has another type");
  }
  throw Error("call", op_->signature.ToString(), " has no parameter '", parameter, "'");
}

Tensors BoundOp::tensors() const {
  Tensors all;
  all.reserve(arguments_.size());
  ForEach(arguments_, [&all](const Tensor& x) { all.push_back(x); });
  return all;
}

Attributes BoundOp::attributes() const {
  Attributes all;
  for (const Argument& argument : arguments_) {
    std::visit(
        [&all]<typename T>(const T& value) {
          if constexpr (std::is_constructible_v<Attribute, T>) all.emplace_back(value);
        },
        argument);
  }
  return all;
}

BoundOp BoundOp::With(const Tensors& tensors) const {
  if (const size_t own = this->tensors().size(); own != tensors.size())
    throw Error("call", "this call of ", name(), " has ", Count(own, "tensor"));
  auto next = tensors.begin();
  return Map([&next](const Tensor&) { return *next++; });
}

BoundOp BoundOp::Map(absl::FunctionRef<Tensor(const Tensor&)> replace) const {
  BoundOp changed = *this;
  for (Argument& argument : changed.arguments_)
    ForEachTensor(argument, [replace](Tensor& x) { x = replace(x); });
  return changed;
}

Tensors BoundOp::Restart() const { return CallForAll(*op_, arguments_); }

Tensors BoundOp::Define() const {
  if (std::ranges::any_of(tensors(), WrapsRows)) return Map(WithRowsOutside).Restart();
  if (!op_->primitive) return op_->definition(arguments_);
  if (op_->primitive->fallback == nullptr) throw Error("call", name(), " has no definition");
  const Tensors operands = tensors();
  const Attributes fixed = attributes();
  // The type rule refuses what the kernel would.
  const DType dtype = Resolve(*op_, operands, fixed).result.dtype;
  return {op_->primitive->fallback({operands, fixed, dtype})};
}

Tensors BoundOp::PassOn() const& { return BoundOp(*this).PassOn(); }

Tensors BoundOp::PassOn() && {
  if (Handled results = OfferToModes()) return *std::move(results);
  const KindList kinds = OverridingKinds();
  bool is_tracked = false;
  ForEach(arguments_, [&is_tracked](const Tensor& x) { is_tracked |= x.requires_grad(); });
  if (!std::exchange(is_below_autograd_, true) && is_tracked && IsRecording()) {
    // Autograd records the op itself, unless all its kinds lower it. It then records the ops that
    // they lower it to.
    const bool is_whole = op_->primitive && (op_->primitive->evaluate || kinds.empty());
    if (is_whole || !std::ranges::all_of(kinds, &TensorKind::lowers)) return Record(kinds);
  }
  Handled results = OfferToKinds(kinds);
  return results ? *std::move(results) : Finish(kinds);
}

// Derived kinds go before their bases, and otherwise from left to right.
BoundOp::KindList BoundOp::OverridingKinds() const {
  KindList kinds;
  if (CurrentOverrides() != Overrides::kEnabled || (op_->primitive && op_->primitive->evaluate))
    return kinds;
  ForEach(arguments_, [&kinds](const Tensor& x) {
    if (!x.overrides() || Lists(kinds, *x.kind())) return;
    const auto is_base = [&x](const TensorKind* kind) { return kind->Includes(*x.kind()); };
    kinds.insert(std::ranges::find_if(kinds, is_base), x.kind());
  });
  return kinds;
}

Tensors BoundOp::Checked(Tensors results, std::string_view handler) const {
  if ((op_->returns_tuple || results.size() == 1) && std::ranges::all_of(results, &Tensor::defined))
    return results;
  throw Error("override", handler, " took ", name(), ", but did not return ",
              op_->returns_tuple ? "tensors" : "one tensor");
}

Handled BoundOp::OfferToModes() {
  while (next_mode_ != nullptr) {
    ModeGuard& guard = *std::exchange(next_mode_, next_mode_->below_);
    if (guard.is_handling_ || CurrentOverrides() == Overrides::kAllDisabled) continue;
    guard.is_handling_ = true;
    const absl::Cleanup resume = [&guard] { guard.is_handling_ = false; };
    if (Handled results = guard.mode_.Handle(*this)) return Checked(*std::move(results), "a mode");
  }
  return std::nullopt;
}

Tensors BoundOp::Record(const KindList& kinds) {
  Handled results;
  {
    const NoGrad no_grad;
    results = OfferToKinds(kinds);
    if (!results && op_->primitive) results = Finish(kinds);
  }
  if (!results) return Define();
  if (!op_->primitive) return autograd::RecordByDefinition(*this, *std::move(results));
  return {autograd::Record(*op_, tensors(), attributes(), results->front())};
}

Handled BoundOp::OfferToKinds(const KindList& kinds) {
  for (const TensorKind* const kind : kinds) {
    if (Lists(declined_, *kind) || Lists(passed_on_, *kind)) continue;
    // Any copy that goes on from here is one that the kind passed on.
    passed_on_.push_back(kind);
    if (Handled results = kind->Handle(*this, kinds))
      return Checked(*std::move(results), "the kind " + kind->name());
    passed_on_.pop_back();
    declined_.push_back(kind);
  }
  return std::nullopt;
}

Tensors BoundOp::Finish(const KindList& kinds) const {
  if (!op_->primitive) return Define();
  const Primitive& primitive = *op_->primitive;
  Tensors operands = tensors();
  if (primitive.evaluate) return {primitive.evaluate(operands, attributes())};
  bool has_unwrapped = false;
  for (Tensor& x : operands) {
    if (!x.is_wrapper() || (Lists(kinds, *x.kind()) && !Lists(passed_on_, *x.kind()))) continue;
    x = x.Unwrap();
    has_unwrapped = true;
  }
  const auto other = std::ranges::find_if_not(operands, &Tensor::is_dense);
  if (other == operands.end()) return {RunCached(*op_, operands, attributes())};
  if (has_unwrapped) return With(operands).Restart();
  if (!kinds.empty() && primitive.fallback) return Define();
  if (!kinds.empty()) throw NotImplemented(*op_, kinds);
  throw Error("override", name(), " has no kernel for a ", other->kind()->name(), " tensor",
              CurrentOverrides() == Overrides::kEnabled ? " here" : ", and kinds are disabled");
}

}  // namespace tributary
