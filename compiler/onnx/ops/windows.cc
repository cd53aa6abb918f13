#include <algorithm>
#include <limits>

#include "base/error.h"
#include "compiler/onnx/node.h"
#include "tensor/dispatch.h"

// Convolution and pooling. There are kernels for two spatial axes: a signal is an image of one row,
// and a volume is a batch of slices.
namespace tributary::models {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int64_t kMaxSetting = 1 << 20;

enum AutoPad { kNotSet, kValid, kSameUpper, kSameLower };

// How a window moves along one axis.
struct Sweep {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Tensor before = 0;
  Tensor after = 0;

  int64_t span() const { return (size - 1) * dilation + 1; }
  void Share(const Tensor& padding, bool more_after) {
    before = FloorDivide(padding + (more_after ? 0 : 1), 2);
    after = padding - before;
  }
};
using Sweeps = std::vector<Sweep>;

int AutoPadOf(const Node& node) {
  return node.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Dims Setting(const Node& node, const char* name, size_t count, int64_t least) {
  const Dims values = node.Ints(name).value_or(Dims(count, least));
  const auto fits = [least](int64_t value) { return value >= least && value <= kMaxSetting; };
  if (values.size() != count || !std::ranges::all_of(values, fits))
    throw Error("shape", name, " of ", ToString(values), " does not fit ", node[0].spec());
  return values;
}

// Reads the sweeps from a node's attributes, with only its explicit padding.
Sweeps SweepsOf(const Node& node, const Tensor* weight) {
  if (node[0].rank() < 3 ||
      (weight && (weight->rank() != node[0].rank() || !weight->spec().is_static())))
    throw Error("shape", "the input and the weight must be [batch or filters, channels, ...]");
  const size_t rank = node[0].rank() - 2;
  const Dims sizes = weight ? Dims(weight->dims().begin() + 2, weight->dims().end())
                            : Setting(node, "kernel_shape", rank, 1);
  const Dims strides = Setting(node, "strides", rank, 1);
  const Dims dilations = Setting(node, "dilations", rank, 1);
  const Dims pads = Setting(node, "pads", 2 * rank, 0);
  Sweeps sweeps;
  for (size_t i = 0; i < rank; ++i)
    sweeps.push_back({sizes[i], strides[i], dilations[i], pads[i], pads[i + rank]});
  return sweeps;
}

Sweeps PaddedSweeps(const Node& node, const Tensor* weight = nullptr) {
  Sweeps sweeps = SweepsOf(node, weight);
  for (int i = 0; i < sweeps.size() && AutoPadOf(node) >= kSameUpper; ++i) {
    Sweep& sweep = sweeps[i];
    const Tensor last = Remainder(Dim(node[0], i + 2) - 1, sweep.stride) + 1;
    sweep.Share(Maximum(sweep.span() - last, 0), AutoPadOf(node) == kSameUpper);
  }
  return sweeps;
}

bool HasKnownPadding(const Sweep& sweep) {
  return sweep.before.is_dense() && sweep.after.is_dense();
}

Dims Sides(const Sweep& rows, const Sweep& columns) {
  return {rows.before.As<int64_t>(), columns.before.As<int64_t>(), rows.after.As<int64_t>(),
          columns.after.As<int64_t>()};
}

// [batch, channels, depth, ...] as [batch * depth, channels, ...], and back.
Tensor ToSlices(const Tensor& x) { return Flatten(SwapAxes(x, 1, 2), 0, 1); }
Tensor FromSlices(const Tensor& slices, const Tensor& batch, const Tensor& depth) {
  Shape shape = ShapeOf(slices);
  shape[0] = depth;
  shape.insert(shape.begin(), batch);
  return SwapAxes(Reshape(slices, shape), 1, 2);
}

Tensor Convolve(Tensor x, const Tensor& weight, Sweeps sweeps, int64_t groups) {
  if (sweeps.size() == 1)
    return Squeeze(Convolve(ExpandDims(x, 2), ExpandDims(weight, 2), {{}, sweeps[0]}, groups), 2);
  for (int i = 0; i < sweeps.size(); ++i) {
    Sweep& sweep = sweeps[i];
    if (HasKnownPadding(sweep) && i + 2 >= sweeps.size()) continue;
    x = PadAxis(x, i + 2, std::exchange(sweep.before, 0), std::exchange(sweep.after, 0), "constant",
                0);
  }
  const Sweep first = sweeps[0];
  if (sweeps.size() == 2) {
    return Apply("ops.conv2d", {x, weight},
                 {Dims{first.stride, sweeps[1].stride}, Sides(first, sweeps[1]),
                  Dims{first.dilation, sweeps[1].dilation}, groups});
  }
  sweeps.erase(sweeps.begin());
  const Tensor depth = FloorDivide(Dim(x, 2) - first.span(), first.stride) + 1;
  // The slices under each step of the filter become more channels of one image.
  const Tensor under =
      ExpandDims(Iota(depth), 1) * first.stride + Iota(first.size) * first.dilation;
  const Tensor stacks = Flatten(Take(SwapAxes(x, 1, 2), under, 1), 0, 1);
  const Tensor slices = Flatten(groups == 1 ? stacks : SwapAxes(stacks, 1, 2), 1, 2);
  const Tensor filters = Flatten(groups == 1 ? SwapAxes(weight, 1, 2) : weight, 1, 2);
  return FromSlices(Convolve(slices, filters, sweeps, groups), Dim(x, 0), depth);
}

// The transposed convolution, before any padding is taken off.
Tensor Spread(const Tensor& x, const Tensor& weight, Sweeps sweeps, int64_t groups) {
  if (sweeps.size() == 1)
    return Squeeze(Spread(ExpandDims(x, 2), ExpandDims(weight, 2), {{}, sweeps[0]}, groups), 2);
  const Sweep first = sweeps[0];
  if (sweeps.size() == 2) {
    return nn::ConvTranspose2d(x, weight, {}, {first.stride, sweeps[1].stride}, 0, 0, groups,
                               {first.dilation, sweeps[1].dilation});
  }
  sweeps.erase(sweeps.begin());
  Tensor total;
  for (int64_t k = 0; k < first.size; ++k) {
    const Tensor part =
        FromSlices(Spread(ToSlices(x), Take(weight, k, 2), sweeps, groups), Dim(x, 0), Dim(x, 2));
    Shape shape = ShapeOf(part);
    shape[2] = (shape[2] - 1) * first.stride + first.span();
    if (k == 0) total = Zeros(shape, x.dtype());
    total = Scatter(total, Iota(Dim(x, 2)) * first.stride + k * first.dilation, part, 2, true);
  }
  return total;
}

// PyTorch gives a convolution without a bias one of zeros.
Tensor WithBias(const Node& node, const Tensor& y) {
  if (!node.Optional(2) || (node[2].is_dense() && All(Equal(node[2], 0)).As<bool>())) return y;
  return y + ExtendedTo(node[2], y.rank() - 1);
}

Tensor ConvTranspose(const Node& node) {
  Sweeps sweeps = SweepsOf(node, &node[1]);
  Tensor y = Spread(node[0], node[1], sweeps, node.Int("group"));
  const Dims extra = Setting(node, "output_padding", sweeps.size(), 0);
  const Dims wanted = Setting(node, "output_shape", sweeps.size(), 1);
  for (int i = 0; i < sweeps.size(); ++i) {
    Sweep& sweep = sweeps[i];
    const Tensor whole = Dim(y, i + 2) + extra[i];
    Tensor size = whole - sweep.before - sweep.after;
    if (node.Find("output_shape") || AutoPadOf(node) >= kSameUpper) {
      size = node.Find("output_shape") ? wanted[i] : Dim(node[0], i + 2) * sweep.stride;
      sweep.Share(Maximum(whole - size, 0), AutoPadOf(node) == kSameUpper);
    }
    const Tensor lacking = Maximum(sweep.before + size - Dim(y, i + 2), 0);
    y = Narrow(PadAxis(y, i + 2, 0, lacking, "constant", 0), i + 2, sweep.before, size);
  }
  return WithBias(node, y);
}

// Returns nothing unless a kernel computes exactly this pooling.
std::optional<Tensor> PoolByKernel(const char* op, const Node& node, const Tensor& x,
                                   const Sweeps& sweeps) {
  const auto is_plain = [](const Sweep& sweep) {
    return sweep.dilation == 1 && HasKnownPadding(sweep) &&
           2 * Maximum(sweep.before, sweep.after).As<int64_t>() <= sweep.size;
  };
  if (node.Flag("ceil_mode") || !IsFloating(x.dtype()) || sweeps.size() > 3 ||
      !std::ranges::all_of(sweeps, is_plain))
    return std::nullopt;
  const auto pool = [op](const Tensor& images, const Sweep& rows, const Sweep& columns) {
    return Apply(
        op, {images},
        {Dims{rows.size, columns.size}, Dims{rows.stride, columns.stride}, Sides(rows, columns)});
  };
  if (sweeps.size() == 1) return Squeeze(pool(ExpandDims(x, 2), {}, sweeps[0]), 2);
  if (sweeps.size() == 2) return pool(x, sweeps[0], sweeps[1]);
  // A volume is pooled within each slice, and then across the slices.
  const Tensor slices = pool(Flatten(x, 1, 2), sweeps[1], sweeps[2]);
  const Tensor rows = Dim(slices, 2), columns = Dim(slices, 3);
  const Tensor y =
      pool(Reshape(slices, {Dim(x, 0), Dim(x, 1), Dim(x, 2), rows * columns}), sweeps[0], {});
  return Reshape(y, {Dim(x, 0), Dim(x, 1), Dim(y, 2), rows, columns});
}

// `x` with `axis` replaced by two: the windows, and the elements of each. The padding is `inner`,
// and what a last window takes beyond it is `outer`.
Tensor Windows(const Node& node, const Tensor& x, int axis, const Sweep& sweep, const Tensor& inner,
               const Tensor& outer) {
  const Tensor extent = Dim(x, axis) + sweep.before;
  const Tensor room = extent + sweep.after - sweep.span();
  Tensor steps = FloorDivide(room, sweep.stride);
  Tensor padded = PadAxis(x, axis, sweep.before, sweep.after, "constant", inner);
  if (node.Flag("ceil_mode")) {
    steps = Minimum(-FloorDivide(-room, sweep.stride), FloorDivide(extent - 1, sweep.stride));
    padded = PadAxis(padded, axis, 0, sweep.stride, "constant", outer);
  }
  return Take(padded,
              ExpandDims(Iota(steps + 1), 1) * sweep.stride + Iota(sweep.size) * sweep.dilation,
              axis);
}

Tensor WindowSums(const Node& node, Tensor x, const Sweeps& sweeps, const Tensor& padding = 0) {
  for (int i = 0; i < sweeps.size(); ++i)
    x = Sum(Windows(node, x, i + 2, sweeps[i], padding, 0), i + 3);
  return x;
}

Tensors MaxPool(const Node& node) {
  const Sweeps sweeps = PaddedSweeps(node);
  Tensor x = node[0];
  if (!node.IsRead(1)) {
    if (const auto pooled = PoolByKernel("ops.max_pool2d", node, x, sweeps)) return {*pooled};
  }
  Dims order = SortedAxes(x, {});
  if (node.Flag("storage_order")) std::reverse(order.begin() + 2, order.end());
  const Shape stored = ShapeOf(PermuteDims(x, order));
  Tensor places = PermuteDims(Reshape(Iota(ElementCount(stored)), stored), order);
  const Tensor lowest = IsFloating(x.dtype()) ? Tensor(-kInfinity) : Tensor(0);
  // The last axis goes first, so that the first of several equal elements wins.
  for (int axis = x.rank() - 1; axis >= 2; --axis) {
    const Tensor windows = Windows(node, x, axis, sweeps[axis - 2], lowest, lowest);
    const Tensor best = ArgMax(windows, axis + 1, true);
    const auto pick = [&](const Tensor& from) {
      return Squeeze(TakeAlongAxis(from, best, axis + 1), axis + 1);
    };
    x = pick(windows);
    if (node.IsRead(1)) places = pick(Windows(node, places, axis, sweeps[axis - 2], -1, -1));
  }
  return {x, places};
}

Tensor AveragePool(const Node& node) {
  const Sweeps sweeps = PaddedSweeps(node);
  const Tensor& x = node[0];
  Shape one_image = ShapeOf(x);
  one_image[0] = one_image[1] = 1;
  const bool counts_padding = node.Flag("count_include_pad");
  if (const auto pooled = PoolByKernel("ops.avg_pool2d", node, x, sweeps)) {
    const auto is_unpadded = [](const Sweep& s) { return (s.before + s.after).As<int64_t>() == 0; };
    if (counts_padding || std::ranges::all_of(sweeps, is_unpadded)) return *pooled;
    return *pooled /
           PoolByKernel("ops.avg_pool2d", node, Ones(one_image, x.dtype()), sweeps).value_or(1);
  }
  Tensor count = 1;
  for (int i = 0; i < sweeps.size(); ++i) {
    const Tensor line = Ones({one_image[i + 2]}, x.dtype());
    const Tensor along = Sum(Windows(node, line, 0, sweeps[i], counts_padding ? 1 : 0, 0), 1);
    count = count * ExtendedTo(along, x.rank() - i - 2);
  }
  return WindowSums(node, x, sweeps) / count;
}

}  // namespace

void AddWindows(Converters& table) {
  table.Add("AveragePool", AveragePool);
  table.Add("Conv", [](const Node& n) {
    return WithBias(n, Convolve(n[0], n[1], PaddedSweeps(n, &n[1]), n.Int("group")));
  });
  table.Add("ConvTranspose", ConvTranspose);
  table.Add("LpPool", [](const Node& n) {
    return Pow(WindowSums(n, Pow(Abs(n[0]), n.Int("p")), PaddedSweeps(n)),
               1.0 / Tensor(n.Int("p")));
  });
  table.Add("MaxPool", MaxPool);
}

}  // namespace tributary::models
