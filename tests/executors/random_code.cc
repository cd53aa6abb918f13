#include "tests/executors/random_code.h"

#include <functional>

#include "base/random.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"

namespace tributary {

Tensors RandomCode(const Tensors& inputs, uint64_t seed) {
  RandomStream stream(seed);
  Tensors values = inputs;
  for (int i = 0; i < 14; ++i) {
    const Tensor a = values[values.size() - 1 - stream.Below(3)];
    const Tensor b = values[stream.Below(values.size())];
    const std::function<Tensor()> ops[] = {
        [&] { return a + b; },
        [&] { return b - a; },
        [&] { return Tanh(a * b); },
        [&] { return Maximum(a, 0.5); },
        [&] { return Where(a < 0, b, a); },
        [&] { return Where(b <= inputs[2], 2, a * inputs[2] + b); },
        [&] { return a - Max(b); },
        [&] { return StopGradient(b); },
        [&] { return Reshape(Flatten(a, 0, -1), ShapeOf(a)); },
        [&] { return Sum(a, Dims{-1}, {}, true); }};
    values.push_back(ops[stream.Below(std::size(ops))]());
  }
  return {values.back(), values[stream.Below(values.size())], values[stream.Below(values.size())]};
}

Tensors RandomUpdates(const Tensors& inputs, uint64_t seed) {
  RandomStream stream(seed);
  Tensors values = inputs;
  const auto any = [&] { return values[stream.Below(values.size())]; };
  for (int i = 0; i < 5; ++i) {
    const Tensor a = any(), b = any(), base = any();
    const Tensor product =
        Apply("ops.matmul", {a, b}, {stream.Below(2) == 0, stream.Below(2) == 0});
    const Tensor rate = Mean(any());
    const std::function<Tensor()> ops[] = {
        [&] { return base - 0.05 * product; },    [&] { return product * rate + base; },
        [&] { return product - base; },           [&] { return base + product; },
        [&] { return product + rate * product; }, [&] { return rate - rate * product; },
        [&] { return base - base * product; }};
    const Tensor sum = ops[stream.Below(std::size(ops))]();
    if (stream.Below(6) == 0) values.push_back(product);
    values.push_back(stream.Below(2) == 0 ? sum : Tanh(sum));
  }
  return {values.back(), any(), any()};
}

Tensors RandomLayers(const Tensors& inputs, uint64_t seed) {
  RandomStream stream(seed);
  Tensors values = {inputs[0], inputs[1]};
  const Attributes last = {int64_t{1}}, centred = {int64_t{1}, true};
  for (int i = 0; i < 6; ++i) {
    const Tensor a = values.back(), b = values[stream.Below(values.size())];
    const std::function<Tensor()> ops[] = {
        [&] { return nn::Softmax(a + inputs[2]); },
        [&] { return Apply("ops.log_softmax_backward", {a, nn::LogSoftmax(b, -1)}, last); },
        [&] { return Apply("ops.standardize_backward", {a, b, 1e-5}, centred); },
        [&] { return nn::Gelu(Where(a < b, a, inputs[2]), "none"); },
        [&] { return Tanh(Matmul(a, Apply("ops.matmul", {a, b}, {true, false}))); },
        [&] { return MatrixTranspose(MatrixTranspose(a) - Max(b, 1)) + Mean(b, 0); }};
    values.push_back(ops[stream.Below(std::size(ops))]());
  }
  return {values.back(), values[3], values[5]};
}

Tensors RandomRowLayers(const Tensors& inputs, uint64_t seed) {
  RandomStream stream(seed);
  Tensors values = {inputs[0]};
  for (int i = 0; i < 4; ++i) {
    const Tensor a = values.back(), b = values[stream.Below(values.size())];
    const std::function<Tensor()> ops[] = {
        [&] { return nn::Softmax(a + inputs[1]); },
        [&] { return nn::LogSoftmax(a, -1) * inputs[2]; },
        [&] {
          return Apply("ops.standardize", {a, 1e-5}, {int64_t{1}, i % 2 == 0}) * inputs[2] + b;
        },
        [&] { return nn::Gelu(a, i % 2 == 0 ? "none" : "tanh"); },
        [&] { return Clip(a, -1, 1) * nn::Sigmoid(b); },
        [&] { return nn::Relu(a) - Mean(b, 1, true); }};
    values.push_back(ops[stream.Below(std::size(ops))]());
  }
  return {values.back()};
}

}  // namespace tributary
