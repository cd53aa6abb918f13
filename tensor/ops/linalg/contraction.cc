#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/error.h"
#include "base/spelling.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

namespace tributary {
namespace {

// An array with a letter for each axis.
struct Term {
  Tensor x;
  std::string labels;

  int64_t AxisOf(char label) const { return static_cast<int64_t>(labels.find(label)); }
  // The labels that `others` has too, or those that it has not.
  std::string Labels(const std::string& others, bool shared) const {
    std::string kept = labels;
    std::erase_if(kept, [&](char label) { return absl::StrContains(others, label) != shared; });
    return kept;
  }
  Dims AxesOf(const std::string& wanted) const {
    Dims axes;
    for (const char label : wanted) axes.push_back(AxisOf(label));
    return axes;
  }
  Shape Sizes(const std::string& wanted) const {
    Shape sizes;
    for (const char label : wanted) sizes.push_back(Dim(x, AxisOf(label)));
    return sizes;
  }
};

// The axes that `...` stands for have these labels, from the last on.
constexpr std::string_view kEllipsisLabels = "!#$%&()*+/:;";
static_assert(kEllipsisLabels.size() == kMaxRank);

Shape Joined(Shape a, const Shape& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

// Takes the diagonal of each repeated label, and sums the axes that `needed` does not have.
Term Simplified(Term term, const std::string& needed) {
  for (const char label : std::string(term.labels)) {
    while (std::ranges::count(term.labels, label) > 1) {
      for (int i = 0; i < 2; ++i) {
        term.x = MoveAxis(term.x, term.AxisOf(label), -1);
        term.labels.erase(term.AxisOf(label), 1);
      }
      Shape square = ShapeOf(term.x);
      square.back() = square.end()[-2];
      term = {linalg::Diagonal(ExpectShape(term.x, square)), term.labels + label};
    }
  }
  const std::string summed = term.Labels(needed, false);
  if (summed.empty()) return term;
  const Tensor total = Sum(term.x, term.AxesOf(summed));
  return {IsNumeric(term.x.dtype()) ? AsType(total, term.x.dtype()) : total,
          term.Labels(needed, true)};
}

// One batched matrix product. The result has the labels that are `needed`.
Term Contract(const Term& a, const Term& b, const std::string& needed) {
  const Term shared{{}, a.Labels(b.labels, true)};
  const std::string batch = shared.Labels(needed, true);
  const std::string inner = shared.Labels(needed, false);
  const std::string left = a.Labels(b.labels, false);
  const std::string right = b.Labels(a.labels, false);
  const auto sizes = [&](const std::string& labels) {
    const Shape own = a.Sizes(labels);
    return BroadcastShapes(own, b.Sizes(labels));
  };
  const Shape batch_sizes = sizes(batch);
  const Shape inner_sizes = sizes(inner);
  const auto matrices = [&](const Term& term, const std::string& own) {
    const Shape own_sizes = term.Sizes(own);
    const Tensor ordered = PermuteDims(term.x, term.AxesOf(batch + own + inner));
    const Tensor whole = BroadcastTo(ordered, Joined(Joined(batch_sizes, own_sizes), inner_sizes));
    return Reshape(whole,
                   {ElementCount(batch_sizes), ElementCount(own_sizes), ElementCount(inner_sizes)});
  };
  const Tensor product = TimesTransposed(matrices(a, left), matrices(b, right));
  const Shape rows = Joined(batch_sizes, a.Sizes(left));
  return {Reshape(product, Joined(rows, b.Sizes(right))), batch + left + right};
}

// `text` with labels for `count` axes in place of its `...`.
std::string Expanded(std::string_view text, int64_t count) {
  if (!std::ranges::all_of(absl::StrReplaceAll(text, {{"...", ""}}), absl::ascii_isalpha)) {
    throw Error("call", "'", text, "' is not letters and one '...'");
  }
  return absl::StrReplaceAll(
      text, {{"...", kEllipsisLabels.substr(kMaxRank - std::max<int64_t>(count, 0))}});
}

// Without an arrow, the result has the axes of `...` and then the letters that occur once, sorted.
std::string ImplicitOutput(const std::string& all) {
  std::string once;
  for (const char label : all) {
    if (absl::ascii_isalpha(label) && std::ranges::count(all, label) == 1) once += label;
  }
  std::ranges::sort(once);
  return "..." + once;
}

// Contracts from left to right.
Tensor EinsumOp(const std::string& subscripts, const Tensors& operands) {
  const std::vector<std::string> sides =
      absl::StrSplit(absl::StrReplaceAll(subscripts, {{" ", ""}}), absl::MaxSplits("->", 1));
  const std::vector<std::string> inputs = absl::StrSplit(sides[0], ',');
  if (inputs.size() != operands.size()) {
    throw Error("call", "'", subscripts, "' is for ", Count(std::ssize(inputs), "array"), ", not ",
                operands.size());
  }
  std::vector<Term> terms;
  std::string all;
  int64_t widest = 0;
  for (const Tensor& x : operands) {
    const std::string& text = inputs[terms.size()];
    const int64_t unnamed = x.rank() - std::ranges::count_if(text, absl::ascii_isalpha);
    all += terms.emplace_back(x, Expanded(text, unnamed)).labels;
    if (std::ssize(terms.back().labels) != x.rank())
      throw Error("shape", "'", text, "' does not fit ", x.spec());
    widest = std::max(widest, unnamed);
  }
  const std::string output = Expanded(sides.size() > 1 ? sides[1] : ImplicitOutput(all), widest);
  for (const char label : output) {
    if (absl::StrContains(all, label) && std::ranges::count(output, label) == 1) continue;
    throw Error("call", "each label of the result must occur there once, and in an operand");
  }
  Term total;
  for (const Term& term : terms) {
    all.erase(0, term.labels.size());
    const Term next = Simplified(term, absl::StrCat(total.labels, all, output));
    total = total.x.defined() ? Contract(total, next, all + output) : next;
  }
  return PermuteDims(total.x, total.AxesOf(output));
}

// `axes` is a count, or a pair of axes or of lists of them.
Tensor TensordotOp(const Tensor& a, const Tensor& b, const Tensor& axes) {
  Dims pairs = RequireConstantInts(axes, "axes");
  if (axes.rank() == 0) {
    const int64_t count = std::exchange(pairs, {})[0];
    if (count < 0 || count > std::min(a.rank(), b.rank()))
      throw Error("shape", "there are not ", count, " axes to contract");
    for (int64_t i = -count; i < count; ++i) pairs.push_back(i);
  } else if (axes.dims()[0] != 2) {
    throw Error("call", "axes is a number, or a pair of lists");
  }
  Term left{a, std::string("abcdefghijkl", a.rank())};
  Term right{b, std::string("ABCDEFGHIJKL", b.rank())};
  Shape expected = ShapeOf(b);
  for (size_t i = 0, count = pairs.size() / 2; i < count; ++i) {
    const char label = left.labels[NormalAxis(pairs[i], a.rank())];
    const int other = NormalAxis(pairs[count + i], b.rank());
    if (absl::StrContains(right.labels, label) || absl::ascii_islower(right.labels[other])) {
      throw Error("shape", "an axis is repeated");
    }
    right.labels[other] = label;
    expected[other] = Dim(a, pairs[i]);
  }
  right.x = ExpectShape(b, expected);
  return Contract(left, right, "").x;
}

Tensor VecdotOp(const Tensor& a, const Tensor& b, int64_t axis) {
  const int rank = std::max(a.rank(), b.rank());
  axis = NormalAxis(axis, rank) - rank;
  Shape expected = ShapeOf(b);
  expected[NormalAxis(axis, b.rank())] = Dim(a, axis);
  return Sum(a * ExpectShape(b, expected), Dims{axis});
}

Tensor DotOp(const Tensor& a, const Tensor& b) {
  if (a.rank() == 0 || b.rank() == 0) return a * b;
  return b.rank() <= 2 ? Matmul(a, b) : Tensordot(a, b, Tensor::Of<int64_t>({2}, {-1, -2}));
}

Tensor KronOp(const Tensor& a, const Tensor& b) {
  Shape left, right, result;
  for (int axis = -std::max(a.rank(), b.rank()); axis < 0; ++axis) {
    const Tensor outer = -axis > a.rank() ? 1 : Dim(a, axis);
    const Tensor inner = -axis > b.rank() ? 1 : Dim(b, axis);
    left.insert(left.end(), {outer, 1});
    right.insert(right.end(), {1, inner});
    result.push_back(outer * inner);
  }
  const Tensor spread = Reshape(a, left);
  return Reshape(spread * Reshape(b, right), result);
}

}  // namespace

void AddContractionOps(OpTable& table) {
  table.Define("einsum(subscripts, /, *operands)", EinsumOp);
  table.Define("tensordot(x1, x2, axes=2)", TensordotOp);
  table.Define("vecdot(x1, x2, axis=-1)", VecdotOp);
  table.Define("dot(x1, x2)", DotOp);
  table.Define("kron(x1, x2)", KronOp);
  table.AddSpelling("linalg.tensordot", "tensordot");
  table.AddSpelling("linalg.vecdot", "vecdot");
}

}  // namespace tributary
