#include "compiler/autodiff/chunked_loss.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "compiler/autodiff/reverse.h"
#include "compiler/ir/custom_call.h"
#include "compiler/ir/traced_values.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"

namespace tributary::ir {
namespace {

constexpr auto kInline = Builder::ScopeKind::kInline;
// With fewer classes, the scores are small beside a model's other values.
constexpr int64_t kLeastClasses = 30'000;
// Each chunk reads the whole matrix, so smaller chunks would be slower.
constexpr int64_t kChunkScores = 1 << 24;

// The positions of the arguments of nn.cross_entropy.
constexpr int kInput = 0, kTarget = 1, kWeight = 2, kIgnored = 3, kReduction = 4;

// Scores as the result of a dense layer. `hidden` is arranged like them, but has its features where
// they have their classes.
struct Head {
  Tensor hidden;
  Tensor matrix;
  bool is_transposed;
  Tensor bias;
};

// Follows `scores`, whose classes lie along `axis`, back through ops that only rearrange rows.
std::optional<Head> FindHead(const Builder& builder, const Tensor& scores, int64_t axis) {
  const OpCall* const call = builder.ProducerOf(ToExpr(scores));
  if (call == nullptr) return std::nullopt;
  Tensors operands;
  for (const Expr& operand : call->operands) operands.push_back(ToTensor(operand));
  const Primitive& primitive = *call->op->primitive;
  const RowRule rule = primitive.traits.rows;
  const Dims& before = operands[0].dims();
  const int64_t classes = scores.dims()[axis];
  const bool is_last = axis == scores.rank() - 1;
  if (rule == RowRule::kMatmul && axis == 1 && is_last && !std::get<bool>(call->attributes[0]))
    return Head{operands[0], operands[1], std::get<bool>(call->attributes[1])};
  if (primitive.traits.algebra == Algebra::kAdd && is_last && before.size() > 1 &&
      before.back() == classes && operands[1].dims() == Dims{classes}) {
    std::optional<Head> head = FindHead(builder, operands[0], axis);
    if (!head || head->bias.defined()) return std::nullopt;
    head->bias = operands[1];
    return head;
  }
  const bool reshapes = (rule == RowRule::kReshape || rule == RowRule::kExpectShape) && is_last &&
                        !before.empty() && before.back() == classes;
  const bool slices = primitive.indices_read != nullptr && operands[0].rank() == scores.rank() &&
                      std::get<int64_t>(call->attributes[0]) != axis;
  if (!reshapes && !slices && rule != RowRule::kPermute) return std::nullopt;
  std::optional<Head> head = FindHead(builder, operands[0],
                                      reshapes ? std::ssize(before) - 1
                                      : slices ? axis
                                               : std::get<Dims>(call->attributes[0])[axis]);
  if (!head) return std::nullopt;
  operands[0] = head->hidden;
  if (reshapes) operands.back() = Dim(head->hidden, -1);
  head->hidden = Apply(*call->op, std::move(operands), call->attributes);
  return head;
}

// The sum of the rows' losses, as a function of the head's variables. The first is the hidden rows.
class ChunkedLoss {
 public:
  ChunkedLoss(Builder& builder, const Op& op, std::span<const Argument> arguments, const Head& head,
              Tensor labels)
      : builder_(builder),
        op_(op),
        arguments_(arguments),
        head_(head),
        labels_(std::move(labels)) {}

  Tensor Emit() const {
    std::vector<Expr> leaves = {ToExpr(head_.hidden)};
    for (const Tensor& x : {head_.matrix, head_.bias}) {
      if (IsVariable(x)) leaves.push_back(ToExpr(x));
    }
    const Expr variables = MakeStruct(std::move(leaves));
    if (builder_.derivatives() == 0) return ToTensor(Select(Sweep(variables, false), 0));
    return ToTensor(builder_.Call(IntrinsicId::kCustom, Rules(variables).ToStruct()));
  }

 private:
  static bool IsVariable(const Tensor& x) { return x.defined() && ToExpr(x).As<Reference>(); }
  static Tensor Wide(const Tensor& x) { return AsType(x, ComputedDType(x.dtype())); }

  // The loss is one number, so its gradient serves both modes, and is ready after the one loop.
  CustomCall Rules(const Expr& variables) const {
    const auto outer = builder_.WithDerivatives(builder_.derivatives() - 1);
    const Type& type = variables.type();
    CustomCall call{variables, builder_.Function(kInline, type, [this](const Expr& given) {
                      return Select(Sweep(given, false), 0);
                    })};
    call.forward =
        builder_.Function(kInline, type, [this](const Expr& given) { return Sweep(given, true); });
    const std::span<const Type> results = call.forward->type().result().elements();
    call.backward = builder_.Function(
        kInline, Type::Struct({type, results[1], results[0]}), [](const Expr& parts) {
          return MapTensors(Select(parts, 0), Select(parts, 1),
                            [&](const Tensor& x, const Tensor& gradient) {
                              return AsType(gradient * ToTensor(Select(parts, 2)), x.dtype());
                            });
        });
    call.jvp = builder_.Function(kInline, Type::Struct({type, type}), [this](const Expr& pair) {
      const Expr swept = Sweep(Select(pair, 0), true);
      Tensor tangent = ZerosLike(ToTensor(Select(swept, 0)));
      for (int i = 0; i < std::ssize(Select(pair, 1).type().elements()); ++i)
        tangent = tangent +
                  Sum(ToTensor(Select(Select(swept, 1), i)) * ToTensor(Select(Select(pair, 1), i)));
      return MakeStruct({Select(swept, 0), ToExpr(tangent)});
    });
    return call;
  }

  Expr LossOf(const Expr& variables, const Tensor& labels) const {
    int next = 1;
    const auto given = [&](const Tensor& x) {
      return IsVariable(x) ? ToTensor(Select(variables, next++)) : x;
    };
    const Tensor product =
        WideProduct(ToTensor(Select(variables, 0)), given(head_.matrix), head_.is_transposed);
    std::vector<Argument> arguments(arguments_.begin(), arguments_.end());
    arguments[kInput] = head_.bias.defined() ? product + given(head_.bias) : product;
    arguments[kTarget] = labels;
    arguments[kReduction] = std::string("sum");
    return ToExpr(tributary::Call(op_, arguments));
  }

  // Returns the loss and a struct, which has its gradient for each variable if `differentiates`.
  Expr Sweep(const Expr& variables, bool differentiates) const {
    const Tensor hidden = ToTensor(Select(variables, 0));
    const Tensor rows = Dim(hidden, 0);
    const Tensor most =
        std::max<int64_t>(kChunkScores / head_.matrix.dims()[head_.is_transposed ? 0 : 1], 1);
    const Expr zeros = MapTensors(differentiates ? variables : MakeStruct({}), [](const Tensor& x) {
      return ZerosLike(x, ComputedDType(x.dtype()));
    });
    const Expr initial =
        MakeStruct({ToExpr(0), ToExpr(AsType(0, ComputedDType(hidden.dtype()))), zeros});
    const auto start_of = [](const Expr& state) { return ToTensor(Select(state, 0)); };
    const auto step = [&](const Expr& state) {
      const Tensor start = start_of(state), count = Minimum(most, rows - start);
      const Tensor labels = Narrow(labels_, 0, start, count);
      std::vector<Expr> parts = Leaves(variables), sums = Leaves(Select(state, 2));
      parts[0] = ToExpr(Narrow(hidden, 0, start, count));
      const Expr chunk = MakeStruct(parts);
      std::optional<Vjp> vjp;
      if (differentiates) {
        vjp.emplace(builder_,
                    builder_.Function(kInline, chunk.type(),
                                      [&](const Expr& given) { return LossOf(given, labels); }),
                    chunk, Mask{true});
      }
      const Tensor loss = ToTensor(vjp ? vjp->result() : LossOf(chunk, labels));
      parts = vjp ? Leaves(vjp->PullBack({AsType(1, loss.dtype())})) : std::vector<Expr>();
      for (size_t i = 0; i < parts.size(); ++i) {
        const Tensor sum = ToTensor(sums[i]), term = Wide(ToTensor(parts[i]));
        sums[i] = ToExpr(i == 0 ? Scatter(sum, start + Iota(count), term, 0, false) : sum + term);
      }
      return MakeStruct(
          {ToExpr(start + count), ToExpr(ToTensor(Select(state, 1)) + loss), MakeStruct(sums)});
    };
    const Expr last = builder_.Loop(
        initial.type(), initial, [&](const Expr& state) { return ToExpr(start_of(state) < rows); },
        step);
    return MakeStruct({Select(last, 1), Select(last, 2)});
  }

  Builder& builder_;
  const Op& op_;
  const std::span<const Argument> arguments_;
  const Head& head_;
  const Tensor labels_;
};

}  // namespace

std::optional<Tensor> CrossEntropyInChunks(Builder& builder, const Op& op,
                                           std::span<const Argument> arguments) {
  if (op.name() != "nn.cross_entropy" || !builder.in_scope()) return std::nullopt;
  const auto& scores = std::get<Tensor>(arguments[kInput]);
  const auto& target = std::get<Tensor>(arguments[kTarget]);
  const auto& reduction = std::get<std::string>(arguments[kReduction]);
  const auto is_plain = [](const Tensor& x) {
    return x.spec().ragged_depth == 0 && !x.spec().secret;
  };
  if (scores.rank() < 2 || scores.dims()[1] < kLeastClasses || !is_plain(scores) ||
      !is_plain(target) || !IsFloating(scores.dtype()) || !IsInteger(target.dtype()) ||
      std::holds_alternative<Tensor>(arguments[kWeight]) ||
      (reduction != "mean" && reduction != "sum")) {
    return std::nullopt;
  }
  std::optional<Head> head = FindHead(builder, scores, 1);
  if (!head) return std::nullopt;
  const Tensor hidden = MoveAxis(head->hidden, 1, -1);
  Shape shape = ShapeOf(hidden);
  shape.pop_back();
  const Tensor labels = Flatten(ExpectShape(target, shape), 0, -1);
  head->hidden = Flatten(hidden, 0, -2);
  const Tensor total = ChunkedLoss(builder, op, arguments, *head, labels).Emit();
  if (reduction == "sum") return total;
  // The mean of no labels is NaN, but its gradient is zero.
  const Tensor count = Sum(NotEqual(labels, std::get<int64_t>(arguments[kIgnored])));
  return Where(count > 0, total / Maximum(count, 1), std::numeric_limits<double>::quiet_NaN());
}

}  // namespace tributary::ir
