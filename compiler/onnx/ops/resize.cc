#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "compiler/onnx/node.h"

namespace tributary::models {
namespace {

// How one axis is resized. Sizes are Python numbers, which may be known only at run time.
struct Stretch {
  int axis;
  Tensor from;
  Tensor to;
  Tensor scale;
};

std::vector<Stretch> Stretches(const Node& node) {
  const Tensor& x = node[0];
  const Dims axes = node.Ints("axes").value_or(SortedAxes(x, {}));
  const bool by_sizes = node.Optional(3) && node[3].size() != 0;
  if ((by_sizes ? node[3] : node.Constant(2)).size() != axes.size())
    throw Error("shape", "there must be one scale or size for each axis");
  std::vector<Stretch> all;
  for (int i = 0; i < axes.size(); ++i) {
    const Tensor from = Dim(x, axes[i]);
    Stretch& stretch = all.emplace_back(NormalAxis(axes[i], x.rank()), from, from, 1.0);
    if (by_sizes) {
      stretch.to = node.Sizes(3)[i];
      if (!stretch.to.Is(from)) stretch.scale = stretch.to / Maximum(from, 1);
    } else if (const auto scale = node[2][i].As<double>(); scale != 1) {
      stretch.scale = scale;
      stretch.to = Cast(from * scale, DType::kInt64, true);
    }
  }
  const int policy =
      node.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (!by_sizes || policy == 0 || all.empty()) return all;
  Tensor scale = all[0].scale;
  for (const Stretch& each : all)
    scale = policy == 1 ? Minimum(scale, each.scale) : Maximum(scale, each.scale);
  for (Stretch& each : all) {
    each.scale = scale;
    each.to = Cast(each.from * scale + 0.5, DType::kInt64, true);
  }
  return all;
}

// Where each element of the result lies in the input.
Tensor Sources(const Node& node, const Stretch& s) {
  const Tensor at = AsType(Iota(s.to), DType::kFloat64);
  const Tensor centred = (at + 0.5) / s.scale - 0.5;
  const Tensor exact = s.from * s.scale;
  switch (node.Choice("coordinate_transformation_mode",
                      {"half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "align_corners",
                       "asymmetric"})) {
    case 0:
      return centred;
    case 1:
      return Where(s.to > 1, centred, 0);
    case 2:
      return centred + s.from * (1 - s.to / exact) / 2;
    case 3:
      return at * (s.from - 1) / Where(s.to > 1, exact - 1, 1.0);
    default:
      return at / s.scale;
  }
}

Tensor Nearest(const Node& node, const Tensor& at) {
  switch (
      node.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})) {
    case 0:
      return Ceil(at - 0.5);
    case 1:
      return Floor(at + 0.5);
    case 2:
      return Floor(at);
    default:
      return Ceil(at);
  }
}

// Keys' cubic convolution kernel.
Tensor Cubic(const Tensor& d, double a) {
  return Where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1,
               Where(d < 2, a * (((d - 5) * d + 8) * d - 4), 0));
}

Tensor Resample(const Node& node, const Tensor& x, const Stretch& s) {
  const int mode = node.Choice("mode", {"nearest", "linear", "cubic"});
  const auto read = [&](const Tensor& at) {
    return Take(x, Clip(AsType(at, DType::kInt64), 0, s.from - 1), s.axis);
  };
  const Tensor sources = Sources(node, s);
  if (mode == 0) return read(Nearest(node, sources));
  // Antialiasing widens the filter by as much as the image shrinks.
  const Tensor narrowing = node.Flag("antialias") ? Minimum(s.scale, 1.0) : Tensor(1.0);
  const Tensor reach = Cast(Ceil(mode / narrowing), DType::kInt64, true);
  const Tensor taps = ExpandDims(Floor(sources), 1) + (Iota(reach * 2) - reach + 1);
  const Tensor distance = Abs(taps - ExpandDims(sources, 1)) * narrowing;
  Tensor weights =
      mode == 1 ? Maximum(1 - distance, 0) : Cubic(distance, node.Float("cubic_coeff_a"));
  if (node.Flag("exclude_outside")) weights = Where((taps >= 0) & (taps < s.from), weights, 0);
  weights = AsType(weights / Sum(weights, 1, {}, true), x.dtype());
  return Sum(read(taps) * ExtendedTo(weights, x.rank() + 1 - s.axis), s.axis + 1);
}

Tensor Resize(const Node& node) {
  Tensor x = node[0];
  if (!IsFloating(x.dtype()) && node.String("mode") != "nearest")
    throw Error("onnx", "only floating images can be interpolated");
  for (const Stretch& stretch : Stretches(node)) {
    if (!stretch.scale.is_dense() || stretch.scale.As<double>() != 1)
      x = Resample(node, x, stretch);
  }
  return x;
}

}  // namespace

void AddResize(Converters& table) { table.Add("Resize", Resize); }

}  // namespace tributary::models
