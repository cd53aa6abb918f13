#include "secure/sharing/ring/wide.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "secure/sharing/ring/wide_matmul.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/kind.h"

namespace tributary::secret {
namespace {

struct Wide final : KindOf<Wide> {
  Wide(Words lower, Words upper) : low(std::move(lower)), high(std::move(upper)) {}

  std::string name() const override { return "wide"; }
  Handled Handle(const BoundOp& call, Kinds kinds) const override;

  Words low;
  Words high;
};

// A primitive whose operands are dense or wide.
struct Call {
  // The op on one dense part of each of the operands that hold numbers, rather than places.
  Words OnParts(const std::function<Words(const Ring&)>& part) const {
    Tensors parts = operands;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (holds_numbers(i)) parts[i] = part(Widen(parts[i]));
    }
    return Apply(op, std::move(parts), attributes);
  }

  const Op& op;
  Tensors operands;
  Attributes attributes;
  bool (*holds_numbers)(size_t operand);
};

Ring Move(const Call& call) { return FromHalves(call.OnParts(Low), call.OnParts(High)); }

// The lower half is summed in two parts of 32 bits, so that its carries are not lost.
Ring AddUp(const Call& call) {
  const auto quarter = [&call](int shift) {
    return call.OnParts([shift](const Ring& x) {
      return GenerateWords(x.dims(), [shift, low = Low(x).data<uint64_t>()](int64_t i) {
        return static_cast<uint32_t>(low[i] >> shift);
      });
    });
  };
  const Words first = quarter(0), second = quarter(32), high = call.OnParts(High);
  return Generate(high.dims(), [a = first.data<uint64_t>(), b = second.data<uint64_t>(),
                                c = high.data<uint64_t>()](int64_t i) {
    return a[i] + (Uint128{b[i]} << 32) + (Uint128{c[i]} << 64);
  });
}

template <typename Combine>
Ring Elementwise(const Call& call) {
  const Ring a = Widen(call.operands[0]);
  const Ring b = Widen(call.operands[1]);
  const Dims dims = Broadcast(a.dims(), b.dims());
  if (b.size() == 1) {
    return Generate(
        dims, [x = Elements(a), y = Elements(b)[0]](int64_t i) { return Combine()(x[i], y); });
  }
  if (a.size() == 1) {
    return Generate(
        dims, [x = Elements(a)[0], y = Elements(b)](int64_t i) { return Combine()(x, y[i]); });
  }
  const Ring left = a.dims() == dims ? a : BroadcastTo(a, dims);
  const Ring right = b.dims() == dims ? b : BroadcastTo(b, dims);
  return Generate(
      dims, [x = Elements(left), y = Elements(right)](int64_t i) { return Combine()(x[i], y[i]); });
}

Ring Negate(const Call& call) {
  const Ring& x = call.operands[0];
  return Generate(x.dims(), [elements = Elements(x)](int64_t i) { return -elements[i]; });
}

Ring Multiply(const Call& call) {
  const OpSite site = Resolve(call.op, call.operands, call.attributes);
  return MultiplyMatrices(Widen(call.operands[0]), site.flag(0), Widen(call.operands[1]),
                          site.flag(1), site.result.dims);
}

Ring Scatter(const Call& call) {
  return std::get<bool>(call.attributes[1]) ? AddUp(call) : Move(call);
}

struct Rule {
  Ring (*apply)(const Call&);
  bool (*holds_numbers)(size_t operand) = [](size_t operand) { return operand == 0; };
};

absl::flat_hash_map<std::string_view, Rule> AllRules() {
  absl::flat_hash_map<std::string_view, Rule> rules = {
      {"add", {Elementwise<std::plus<>>}},
      {"subtract", {Elementwise<std::minus<>>}},
      {"multiply", {Elementwise<std::multiplies<>>}},
      {"negative", {Negate}},
      {"ops.matmul", {Multiply}},
      {"ops.concat", {Move, [](size_t) { return true; }}},
      {"ops.where", {Move, [](size_t operand) { return operand != 0; }}},
      {"ops.scatter", {Scatter, [](size_t operand) { return operand != 1; }}}};
  for (const char* const name : {"ops.broadcast", "ops.expect_shape", "ops.narrow", "ops.permute",
                                 "ops.reshape", "ops.segment_repeat", "ops.take", "stop_gradient"})
    rules[name] = {Move};
  for (const char* const name :
       {"ops.cumulative_sum", "ops.segment_sum", "ops.sum", "ops.sum_to_shape"})
    rules[name] = {AddUp};
  return rules;
}

Handled Wide::Handle(const BoundOp& call, Kinds kinds) const {
  static const auto& rules = *new auto(AllRules());
  const auto rule = rules.find(call.op().name());
  // If any operand is a phantom, so is the result.
  if (rule == rules.end() || kinds.size() > 1) return std::nullopt;
  return rule->second.apply(
      {call.op(), call.tensors(), call.attributes(), rule->second.holds_numbers});
}

}  // namespace

Ring FromHalves(Words low, Words high) {
  TensorSpec spec{DType::kInt64, low.dims()};
  return Tensor::OfKind(std::move(spec), std::make_shared<Wide>(std::move(low), std::move(high)));
}

Ring Widen(const Tensor& x) {
  if (!x.is_dense()) return x;
  const auto sign = [values = x.values<int64_t>()](int64_t i) { return values[i] >> 63; };
  return FromHalves(x.weak() ? Strong(x) : x, GenerateWords(x.dims(), sign));
}

Ring WideScalar(Int128 value) {
  return Generate({}, [value](int64_t) { return value; });
}

Words Low(const Ring& x) {
  const auto* const wide = x.kind<Wide>();
  return wide != nullptr ? wide->low : x;
}

Words High(const Ring& x) { return IsPhantom(x) ? x : x.kind<Wide>()->high; }

}  // namespace tributary::secret
