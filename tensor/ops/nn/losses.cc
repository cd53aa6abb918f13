#include <cmath>
#include <numbers>

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"
#include "tensor/ops/secrecy.h"

namespace tributary {
namespace {

using Optional = std::optional<Tensor>;

// `total_weight` replaces the number of elements in a mean.
Tensor Reduced(const Tensor& losses, const std::string& reduction,
               const Optional& total_weight = {}) {
  if (reduction == "mean") return total_weight ? Sum(losses) / *total_weight : Mean(losses);
  if (reduction == "sum") return Sum(losses);
  if (reduction == "none") return losses;
  throw Error("call", "reduction is \"mean\", \"sum\" or \"none\", not \"", reduction, "\"");
}

// A target that would broadcast against the input is nearly always a mistake.
Tensor Matched(const Tensor& target, const Tensor& input) {
  RequireFloating(input.spec());
  const Tensor shaped = ExpectShape(target, ShapeOf(input));
  return IsFloating(target.dtype()) ? shaped : AsType(shaped, input.dtype());
}

// A factor may repeat along the losses, but must not add to them, as [n] would to [n, 1].
Tensor Spread(const Tensor& factor, const Tensor& losses) {
  return factor.rank() == 0 ? factor : BroadcastTo(factor, ShapeOf(losses));
}

Tensor Weighted(const Tensor& losses, const Optional& weight) {
  return weight ? losses * Spread(*weight, losses) : losses;
}

// Classes are along axis 1, as in PyTorch. They are last in the result.
Tensor ClassesLast(const Tensor& input) {
  if (input.rank() == 0) RequireRank(input.spec(), 2, "the input");
  return input.rank() > 2 ? MoveAxis(input, 1, -1) : input;
}

// A secret label is looked for in its own row, and not among all the elements.
Tensor AtLabels(const Tensor& x, const Tensor& labels, const Shape& shape, const Tensor& classes) {
  if (IsSecret(labels)) return Reshape(TakeAlongAxis(x, ExpandDims(labels, -1), -1), shape);
  return Take(x, Reshape(Iota(ElementCount(shape)) * classes, shape) + labels, std::nullopt);
}

Tensor LabelLoss(const Tensor& log_p, const Tensor& target, const Optional& weight,
                 int64_t ignore_index, const std::string& reduction, double smoothing) {
  Shape shape = ShapeOf(log_p);
  const Tensor classes = shape.back();
  shape.pop_back();
  const Tensor counted = NotEqual(ExpectShape(target, shape), ignore_index);
  const Tensor labels = CheckIndex(Where(counted, target, 0), classes, false);
  const Tensor weighted = weight ? log_p * ExpectShape(*weight, {classes}) : log_p;
  Tensor losses = -AtLabels(weighted, labels, shape, classes);
  if (smoothing != 0) losses = (1 - smoothing) * losses - smoothing * Mean(weighted, Dims{-1});
  const Tensor shares = weight ? Where(counted, Take(*weight, labels, 0), 0) : counted;
  return Reduced(Where(counted, losses, 0), reduction, Sum(shares));
}

Tensor NllLoss(const Tensor& input, const Tensor& target, const Optional& weight,
               int64_t ignore_index, const std::string& reduction) {
  return LabelLoss(ClassesLast(input), target, weight, ignore_index, reduction, 0);
}

Tensor CrossEntropy(const Tensor& input, const Tensor& target, const Optional& weight,
                    int64_t ignore_index, const std::string& reduction, double smoothing) {
  const Tensor log_p = nn::LogSoftmax(ClassesLast(input), -1);
  if (!IsFloating(target.dtype())) {
    return LabelLoss(log_p, target, weight, ignore_index, reduction, smoothing);
  }
  if (target.rank() != input.rank()) {
    throw Error("type", "class labels must be integers, not ", target.spec());
  }
  Tensor p = ClassesLast(Matched(target, input));
  if (smoothing != 0) p = (1 - smoothing) * p + smoothing / Dim(log_p, -1);
  return Reduced(-Sum(Weighted(p * log_p, weight), Dims{-1}), reduction);
}

Tensor BinaryCrossEntropy(const Tensor& input, const Tensor& target, const Optional& weight,
                          const std::string& reduction) {
  // Logarithms stop at -100, as in PyTorch, so a certain and wrong answer has a finite loss.
  const auto log = [](const Tensor& p) {
    return Where(Equal(p, 0), -100, Maximum(Log(Where(Equal(p, 0), 1, p)), -100));
  };
  const Tensor y = Matched(target, input);
  const Tensor losses = -(y * log(input) + (1 - y) * log(1 - input));
  return Reduced(Weighted(losses, weight), reduction);
}

Tensor BinaryCrossEntropyWithLogits(const Tensor& input, const Tensor& target,
                                    const Optional& weight, const std::string& reduction,
                                    const Optional& pos_weight) {
  const Tensor y = Matched(target, input);
  const Tensor positive = y * nn::Softplus(-input);
  const Tensor losses = Weighted(positive, pos_weight) + (1 - y) * nn::Softplus(input);
  return Reduced(Weighted(losses, weight), reduction);
}

Tensor MseLoss(const Tensor& input, const Tensor& target, const std::string& reduction) {
  const Tensor error = input - Matched(target, input);
  return Reduced(error * error, reduction);
}

Tensor L1Loss(const Tensor& input, const Tensor& target, const std::string& reduction) {
  return Reduced(Abs(input - Matched(target, input)), reduction);
}

Tensor HuberLoss(const Tensor& input, const Tensor& target, const std::string& reduction,
                 double delta) {
  const Tensor error = input - Matched(target, input);
  const Tensor is_small = Abs(error) < delta;
  // The square of a large secret would overflow, though it is not chosen.
  const Tensor small = IsSecret(error) ? Where(is_small, error, 0) : error;
  return Reduced(Where(is_small, 0.5 * small * small, delta * (Abs(error) - 0.5 * delta)),
                 reduction);
}

Tensor SmoothL1Loss(const Tensor& input, const Tensor& target, const std::string& reduction,
                    double beta) {
  return beta == 0 ? L1Loss(input, target, reduction)
                   : HuberLoss(input, target, reduction, beta) / beta;
}

Tensor KlDiv(const Tensor& input, const Tensor& target, const std::string& reduction,
             bool log_target) {
  const Tensor y = Matched(target, input);
  const Tensor losses = log_target
                            ? Exp(y) * (y - input)
                            : y * (Log(Where(Equal(y, 0), 1, y)) - Where(Equal(y, 0), 0, input));
  return reduction == "batchmean" ? Sum(losses) / Dim(input, 0) : Reduced(losses, reduction);
}

Tensor PoissonNllLoss(const Tensor& input, const Tensor& target, bool log_input, double eps,
                      const std::string& reduction) {
  if (log_input && eps != 1e-8) throw Error("call", "eps has no effect unless log_input is False");
  const Tensor y = Matched(target, input);
  if (!log_input) return Reduced(input - y * Log(input + eps), reduction);
  // On a secret, exp would stop at the top of the range, where expm1 fails.
  return Reduced((IsSecret(input) ? Expm1(input) + 1 : Exp(input)) - y * input, reduction);
}

Tensor GaussianNllLoss(const Tensor& input, const Tensor& target, const Tensor& var, bool full,
                       double eps, const std::string& reduction) {
  Ensure(LogicalNot(var < 0), "a variance cannot be negative");
  // The floor does not stop the gradient, as in PyTorch.
  const Tensor floored = var + StopGradient(Maximum(var, eps) - var);
  const Tensor variance = Spread(
      var.rank() > 0 && var.rank() == input.rank() - 1 ? ExpandDims(floored, -1) : floored, input);
  const Tensor error = input - Matched(target, input);
  const Tensor losses = 0.5 * (error * error / variance + Log(variance));
  return Reduced(full ? losses + 0.5 * std::log(2 * std::numbers::pi) : losses, reduction);
}

Tensor SoftMarginLoss(const Tensor& input, const Tensor& target, const std::string& reduction) {
  return Reduced(nn::Softplus(-(Matched(target, input) * input)), reduction);
}

Tensor HingeEmbeddingLoss(const Tensor& input, const Tensor& target, double margin,
                          const std::string& reduction) {
  const Tensor hinge = nn::Relu(margin - input);
  return Reduced(Where(Equal(Matched(target, input), 1), input, hinge), reduction);
}

Tensor MarginRankingLoss(const Tensor& a, const Tensor& b, const Tensor& target, double margin,
                         const std::string& reduction) {
  const Tensor lead = a - Matched(b, a);
  return Reduced(nn::Relu(margin - Matched(target, a) * lead), reduction);
}

Tensor CosineEmbeddingLoss(const Tensor& a, const Tensor& b, const Tensor& target, double margin,
                           const std::string& reduction) {
  const Tensor cosine = nn::CosineSimilarity(a, Matched(b, a), -1, 1e-12);
  const Tensor apart = nn::Relu(cosine - margin);
  const Tensor is_pair = Equal(Matched(target, cosine), 1);
  return Reduced(Where(is_pair, 1 - cosine, apart), reduction);
}

Tensor TripletMarginLoss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                         double margin, double p, double eps, bool swap,
                         const std::string& reduction) {
  const auto distance = [&](const Tensor& a, const Tensor& b) {
    return linalg::VectorNorm(a - Matched(b, a) + eps, Dims{-1}, false, p);
  };
  Tensor far = distance(anchor, negative);
  if (swap) far = Minimum(far, distance(positive, negative));
  return Reduced(nn::Relu(margin + distance(anchor, positive) - far), reduction);
}

}  // namespace

void AddLossOps(OpTable& table) {
  table.Define(
      "nn.cross_entropy(input, target, weight=None, *, ignore_index=-100, reduction='mean', "
      "label_smoothing=0.0)",
      CrossEntropy);
  table.Define("nn.nll_loss(input, target, weight=None, *, ignore_index=-100, reduction='mean')",
               NllLoss);
  table.Define("nn.binary_cross_entropy(input, target, weight=None, *, reduction='mean')",
               BinaryCrossEntropy);
  table.Define(
      "nn.binary_cross_entropy_with_logits(input, target, weight=None, *, reduction='mean', "
      "pos_weight=None)",
      BinaryCrossEntropyWithLogits);
  table.Define("nn.mse_loss(input, target, *, reduction='mean')", MseLoss);
  table.Define("nn.l1_loss(input, target, *, reduction='mean')", L1Loss);
  table.Define("nn.huber_loss(input, target, reduction='mean', delta=1.0)", HuberLoss);
  table.Define("nn.smooth_l1_loss(input, target, *, reduction='mean', beta=1.0)", SmoothL1Loss);
  table.Define("nn.kl_div(input, target, *, reduction='mean', log_target=False)", KlDiv);
  table.Define("nn.poisson_nll_loss(input, target, log_input=True, *, eps=1e-08, reduction='mean')",
               PoissonNllLoss);
  table.Define("nn.gaussian_nll_loss(input, target, var, full=False, eps=1e-06, reduction='mean')",
               GaussianNllLoss);
  table.Define("nn.soft_margin_loss(input, target, *, reduction='mean')", SoftMarginLoss);
  table.Define("nn.hinge_embedding_loss(input, target, margin=1.0, *, reduction='mean')",
               HingeEmbeddingLoss);
  table.Define("nn.margin_ranking_loss(input1, input2, target, margin=0, *, reduction='mean')",
               MarginRankingLoss);
  table.Define("nn.cosine_embedding_loss(input1, input2, target, margin=0, *, reduction='mean')",
               CosineEmbeddingLoss);
  table.Define(
      "nn.triplet_margin_loss(anchor, positive, negative, margin=1.0, p=2, eps=1e-06, swap=False, "
      "*, "
      "reduction='mean')",
      TripletMarginLoss);
}

}  // namespace tributary
