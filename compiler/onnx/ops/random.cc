#include <cmath>

#include "base/error.h"
#include "compiler/onnx/model_file.h"
#include "compiler/onnx/node.h"

namespace tributary::models {
namespace {

using Sampler = Tensor (*)(const Node& node, const Shape& shape, DType dtype);

// A draw follows the run's seed, as any other does.
Key KeyFor(const Node& node) {
  if (node.Find("seed")) {
    throw Error("onnx", "the draws of its own seed cannot be repeated")
        .Help("export the model without the seed");
  }
  return node.application.next_key();
}

Tensor Uniform(const Node& node, const Shape& shape, DType dtype) {
  if (node.application.has_fixed_draws)
    return Ones(shape, dtype) * std::lerp(node.Float("low"), node.Float("high"), kFixedUniform);
  return random::Uniform(shape, dtype, node.Float("low"), node.Float("high"), KeyFor(node));
}

Tensor Normal(const Node& node, const Shape& shape, DType dtype) {
  if (node.application.has_fixed_draws)
    return Ones(shape, dtype) * (node.Float("mean") + node.Float("scale") * kFixedNormal);
  return random::Normal(shape, dtype, node.Float("mean"), node.Float("scale"), KeyFor(node));
}

Tensor Bernoulli(const Node& node, const Shape& shape, DType dtype) {
  if (node.application.has_fixed_draws) return AsType(node[0] > kFixedUniform, dtype);
  return AsType(random::Bernoulli(node[0], shape, KeyFor(node)), dtype);
}

template <Sampler kDraw>
Tensor OfShape(const Node& node) {
  const auto& sizes = node.Attribute("shape").ints();
  return kDraw(node, Shape(sizes.begin(), sizes.end()), ToDType(node.Int("dtype")));
}

template <Sampler kDraw>
Tensor LikeInput(const Node& node) {
  return kDraw(node, ShapeOf(node[0]), ToDType(node.Int("dtype", ToElementType(node[0].dtype()))));
}

}  // namespace

void AddRandom(Converters& table) {
  table.Add("Bernoulli", LikeInput<Bernoulli>);
  table.Add("RandomNormal", OfShape<Normal>);
  table.Add("RandomNormalLike", LikeInput<Normal>);
  table.Add("RandomUniform", OfShape<Uniform>);
  table.Add("RandomUniformLike", LikeInput<Uniform>);
}

}  // namespace tributary::models
