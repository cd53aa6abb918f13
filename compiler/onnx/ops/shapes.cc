#include <algorithm>

#include "base/error.h"
#include "compiler/onnx/model_file.h"
#include "compiler/onnx/node.h"

namespace tributary::models {
namespace {

template <typename T, typename List>
Tensor Listed(const List& list) {
  return Tensor::Of({list.size()}, std::vector<T>(list.begin(), list.end()));
}

Tensor Constant(const Node& node) {
  if (node.proto.attribute_size() != 1) throw Error("onnx", "it must have one value");
  const onnx::AttributeProto& value = node.proto.attribute(0);
  switch (value.type()) {
    case onnx::AttributeProto::TENSOR:
      return ToTensor(value.t());
    case onnx::AttributeProto::FLOAT:
      return Tensor::Scalar(value.f());
    case onnx::AttributeProto::FLOATS:
      return Listed<float>(value.floats());
    case onnx::AttributeProto::INT:
      return Tensor::Scalar(value.i());
    case onnx::AttributeProto::INTS:
      return Listed<int64_t>(value.ints());
    case onnx::AttributeProto::STRING:
      return Tensor::Scalar(value.s());
    case onnx::AttributeProto::STRINGS:
      return Listed<std::string>(value.strings());
    default:
      throw Error("onnx", value.name(), " is not supported");
  }
}

Tensor ConstantOfShape(const Node& node) {
  const onnx::AttributeProto* const value = node.Find("value");
  return BroadcastTo(value ? Reshape(ToTensor(value->t()), {}) : Tensor::Scalar(0.0F),
                     node.Sizes(0));
}

Tensor EyeLike(const Node& node) {
  return Eye(Dim(node[0], 0), Dim(node[0], 1), node.Int("k"),
             ToDType(node.Int("dtype", ToElementType(node[0].dtype()))));
}

Tensor Range(const Node& node) {
  const auto bound = [&](int i) {
    return IsInteger(node[i].dtype()) ? ElementCount(node.Sizes(i)) : Reshape(node[i], {});
  };
  return Arange(bound(0), bound(1), bound(2), node[0].dtype());
}

Tensor Reshaped(const Node& node) {
  Shape shape = node.Sizes(1);
  for (int i = 0; i < shape.size() && !node.Flag("allowzero"); ++i) {
    if (shape[i].is_dense() && shape[i].As<int64_t>() == 0) shape[i] = Dim(node[0], i);
  }
  return Reshape(node[0], shape);
}

Tensor Flattened(const Node& node) {
  const Shape shape = ShapeOf(node[0]);
  const int axis = node.Int("axis") == node[0].rank() ? node[0].rank() : node.Axis();
  return Reshape(node[0], {ElementCount(Shape(shape.begin(), shape.begin() + axis)),
                           ElementCount(Shape(shape.begin() + axis, shape.end()))});
}

Tensors Parts(const Node& node) {
  const int axis = node.Axis();
  const Tensor total = Dim(node[0], axis);
  const int64_t count = node.proto.output_size();
  Shape sizes(count, -FloorDivide(-total, count));
  if (node.Optional(1)) {
    sizes = node.Sizes(1);
  } else {
    sizes.back() = total - sizes[0] * (count - 1);
  }
  Tensors parts;
  Tensor start = 0;
  for (const Tensor& size : sizes) {
    parts.push_back(Narrow(node[0], axis, start, size));
    start = start + size;
  }
  if (start.is_dense() && total.is_dense() && start.As<int64_t>() != total.As<int64_t>())
    throw Error("shape", "the parts do not add up to axis ", axis, " of ", node[0].spec());
  return parts;
}

Tensor Padded(const Node& node) {
  Tensor x = node[0];
  const Shape pads = node.Sizes(1);
  const Dims axes = node.Optional(3) ? node.ConstantInts(3) : SortedAxes(x, {});
  if (pads.size() != 2 * axes.size()) throw Error("shape", "there must be two pads for each axis");
  const Tensor value = node.Optional(2) ? Reshape(node[2], {}) : Zeros({}, x.dtype());
  const auto is_zero = [](const Tensor& n) { return n.is_dense() && n.As<int64_t>() == 0; };
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = NormalAxis(axes[i], x.rank());
    // A negative pad crops.
    const Tensor& before = pads[i];
    const Tensor& after = pads[i + axes.size()];
    const Tensor cropped = Minimum(before, 0) + Minimum(after, 0);
    if (!is_zero(cropped)) x = Narrow(x, axis, Maximum(-before, 0), Dim(x, axis) + cropped);
    if (!is_zero(Maximum(before, 0) + Maximum(after, 0)))
      x = PadAxis(x, axis, Maximum(before, 0), Maximum(after, 0), node.String("mode"), value);
  }
  return x;
}

Tensor DepthToSpace(const Node& node) {
  const Tensor& x = node[0];
  const int64_t block = node.Int("blocksize");
  const Tensor depth = FloorDivide(Dim(x, 1), Tensor(block) * block);
  const Tensor moved =
      node.Choice("mode", {"DCR", "CRD"}) == 0
          ? PermuteDims(Reshape(x, {Dim(x, 0), block, block, depth, Dim(x, 2), Dim(x, 3)}),
                        {0, 3, 4, 1, 5, 2})
          : PermuteDims(Reshape(x, {Dim(x, 0), depth, block, block, Dim(x, 2), Dim(x, 3)}),
                        {0, 1, 4, 2, 5, 3});
  return Reshape(moved, {Dim(x, 0), depth, Dim(x, 2) * block, Dim(x, 3) * block});
}

Tensor SpaceToDepth(const Node& node) {
  const Tensor& x = node[0];
  const int64_t block = node.Int("blocksize");
  const Tensor height = FloorDivide(Dim(x, 2), block);
  const Tensor width = FloorDivide(Dim(x, 3), block);
  const Tensor blocks = Reshape(x, {Dim(x, 0), Dim(x, 1), height, block, width, block});
  return Reshape(PermuteDims(blocks, {0, 3, 5, 1, 2, 4}),
                 {Dim(x, 0), Dim(x, 1) * block * block, height, width});
}

}  // namespace

void AddShapes(Converters& table) {
  table.Add("Concat", [](const Node& n) { return Concat(n.All(), n.Axis()); });
  table.Add("Constant", Constant);
  table.Add("ConstantOfShape", ConstantOfShape);
  table.Add("DepthToSpace", DepthToSpace);
  table.Add("Expand", [](const Node& n) {
    return BroadcastTo(n[0], BroadcastShapes(ShapeOf(n[0]), n.Sizes(1)));
  });
  table.Add("EyeLike", EyeLike);
  table.Add("Flatten", Flattened);
  table.Add("Identity", [](const Node& n) { return n[0]; });
  table.Add("Pad", Padded);
  table.Add("Range", Range);
  table.Add("Reshape", Reshaped);
  table.Add("SpaceToDepth", SpaceToDepth);
  table.Add("Split", Parts);
  table.Add("Squeeze", [](const Node& n) { return Squeeze(n[0], n.AxesOr(1)); });
  table.Add("Tile", [](const Node& n) { return Tile(n[0], n.Sizes(1)); });
  table.Add("Transpose", [](const Node& n) { return PermuteDims(n[0], n.Ints("perm")); });
  table.Add("Unsqueeze", [](const Node& n) { return ExpandDims(n[0], n.ConstantInts(1)); });
}

}  // namespace tributary::models
