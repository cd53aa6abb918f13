#include <limits>

#include "compiler/onnx/node.h"

namespace tributary::models {
namespace {

using Reduction = Tensor (*)(const Tensor& x, const Dims& axes, bool keep);

Tensor Total(const Tensor& x, const Dims& axes, bool keep) { return Sum(x, axes, {}, keep); }

// Over no elements, the result is the identity of the reduction for that dtype.
template <bool kLargest>
Tensor Extreme(const Tensor& x, const Dims& axes, bool keep) {
  if (x.dtype() == DType::kBool) return kLargest ? Any(x, axes, keep) : All(x, axes, keep);
  if (std::ranges::none_of(axes, [&](int64_t axis) { return x.dims()[axis] == 0; }))
    return kLargest ? Max(x, axes, keep) : Min(x, axes, keep);
  return FullLike(Total(x, axes, keep), VisitDType(ComputedDType(x.dtype()), []<typename T>() {
                    using Limits = std::numeric_limits<T>;
                    if constexpr (Limits::has_infinity) {
                      return Tensor::Scalar<T>(kLargest ? -Limits::infinity() : Limits::infinity());
                    } else {
                      return Tensor::Scalar<T>(kLargest ? Limits::lowest() : Limits::max());
                    }
                  }));
}

Converter Reducing(Reduction reduce) {
  return [reduce](const Node& node) -> Tensors {
    Axes axes = node.AxesOr(1);
    if (!axes || axes->empty()) axes = node.Flag("noop_with_empty_axes") ? Axes(Dims()) : Axes();
    return {
        AsType(reduce(node[0], SortedAxes(node[0], axes), node.Flag("keepdims")), node[0].dtype())};
  };
}

template <bool kLargest>
Tensor Position(const Node& node) {
  const int axis = node.Axis();
  const bool from_end = node.Flag("select_last_index");
  const Tensor x = from_end ? Flip(node[0], axis) : node[0];
  const bool keep = node.Flag("keepdims");
  const Tensor found = kLargest ? ArgMax(x, axis, keep) : ArgMin(x, axis, keep);
  return from_end ? Dim(x, axis) - 1 - found : found;
}

template <auto kScan>
Tensor Cumulative(const Node& node) {
  const int axis = NormalAxis(node.Constant(1).As<int64_t>(), node[0].rank());
  const auto ordered = [&](const Tensor& x) { return node.Flag("reverse") ? Flip(x, axis) : x; };
  const bool exclusive = node.Flag("exclusive");
  const Tensor all = kScan(ordered(node[0]), axis, node[0].dtype(), exclusive, Caller::current());
  return ordered(exclusive ? Narrow(all, axis, 0, Dim(node[0], axis)) : all);
}

Tensor Hardmax(const Node& node) {
  const Tensor& x = node[0];
  return AsType(Equal(PositionsAlong(x, node.Axis()), ArgMax(x, node.Axis(), true)), x.dtype());
}

}  // namespace

void AddReductions(Converters& table) {
  using X = const Tensor&;
  using A = const Dims&;
  for (const auto& [op, reduce] : std::initializer_list<std::pair<const char*, Reduction>>{
           {"ReduceL1", [](X x, A axes, bool keep) { return Total(Abs(x), axes, keep); }},
           {"ReduceL2",
            [](X x, A axes, bool keep) { return linalg::VectorNorm(AsFloating(x), axes, keep); }},
           {"ReduceLogSum", [](X x, A axes, bool keep) { return Log(Total(x, axes, keep)); }},
           {"ReduceLogSumExp", [](X x, A axes, bool keep) { return LogSumExp(x, axes, keep); }},
           {"ReduceMax", Extreme<true>},
           {"ReduceMean", [](X x, A axes, bool keep) { return Mean(x, axes, keep); }},
           {"ReduceMin", Extreme<false>},
           {"ReduceProd", [](X x, A axes, bool keep) { return Prod(x, axes, {}, keep); }},
           {"ReduceSum", Total},
           {"ReduceSumSquare", [](X x, A axes, bool keep) { return Total(x * x, axes, keep); }}}) {
    table.Add(op, Reducing(reduce));
  }
  table.Add("ArgMax", Position<true>);
  table.Add("ArgMin", Position<false>);
  table.Add("CumProd", Cumulative<CumulativeProd>);
  table.Add("CumSum", Cumulative<CumulativeSum>);
  table.Add("Hardmax", Hardmax);
  table.Add("LogSoftmax", [](const Node& n) { return nn::LogSoftmax(n[0], n.Axis()); });
  table.Add("Softmax", [](const Node& n) { return nn::Softmax(n[0], n.Axis()); });
  table.Add("TopK", [](const Node& n) {
    return TopK(n[0], ElementCount(n.Sizes(1)), n.Axis(), n.Flag("largest"));
  });
}

}  // namespace tributary::models
