#include "tensor/ops/nn/recurrent.h"

#include <algorithm>

#include "base/error.h"
#include "compiler/onnx/node.h"
#include "tensor/ops/secrecy.h"

namespace tributary::models {
namespace {

// A sequence whose length is known and at most this is unrolled, because the gradient of a run-time
// loop is slower.
constexpr int64_t kMaxUnrolled = 256;

using Activation = std::function<Tensor(const Tensor&)>;

// Taking the only direction would copy it.
Tensor OfDirection(const Tensor& x, int64_t direction) {
  return direction == 0 && x.rank() > 0 && x.dims()[0] == 1 ? Squeeze(x, Dims{0}) : x[direction];
}

// The weights of one direction.
struct Cell {
  const Node& node;
  int64_t direction;
  Tensor hidden;
  Tensor recurrence;  // [gates * hidden, hidden]
  Tensor bias;        // The bias of the recurrence.
  std::vector<Activation> activations;

  Tensor Gate(const Tensor& all, int first, int count = 1, int axis = -1) const {
    return Narrow(all, NormalAxis(axis, all.rank()), hidden * first, hidden * count);
  }
};

// Each step function takes the input's contribution to the gates, and the state. It returns the
// next state.

Tensors StepRnn(const Cell& cell, const Tensor& x, const Tensors& state) {
  return {cell.activations[0](x + nn::Linear(state[0], cell.recurrence, cell.bias))};
}

Tensors StepGru(const Cell& cell, const Tensor& x, const Tensors& state) {
  const Tensor& h = state[0];
  const auto recur = [&](const Tensor& from, int first, int count) {
    return nn::Linear(from, cell.Gate(cell.recurrence, first, count, 0),
                      cell.Gate(cell.bias, first, count));
  };
  const Tensor gates = cell.activations[0](cell.Gate(x, 0, 2) + recur(h, 0, 2));
  const Tensor update = cell.Gate(gates, 0);
  const Tensor reset = cell.Gate(gates, 1);
  const Tensor recalled =
      cell.node.Flag("linear_before_reset") ? reset * recur(h, 2, 1) : recur(reset * h, 2, 1);
  return {(1 - update) * cell.activations[1](cell.Gate(x, 2) + recalled) + update * h};
}

Tensors StepLstm(const Cell& cell, const Tensor& x, const Tensors& state) {
  const Tensor gates = x + nn::Linear(state[0], cell.recurrence, cell.bias);
  const auto gate = [&](int index, const Tensor& memory) {
    const Tensor sum = cell.Gate(gates, index);
    const std::optional<Tensor> peepholes = cell.node.Optional(7);
    return cell.activations[0](
        peepholes ? sum + cell.Gate((*peepholes)[cell.direction], index) * memory : sum);
  };
  const Tensor input = gate(0, state[1]);
  const Tensor forget = cell.node.Flag("input_forget") ? 1 - input : gate(2, state[1]);
  const Tensor memory = forget * state[1] + input * cell.activations[1](cell.Gate(gates, 3));
  return {gate(1, memory) * cell.activations[2](memory), memory};
}

struct Kind {
  Tensors (*step)(const Cell&, const Tensor&, const Tensors&);
  int states;
  std::vector<std::string> activations;
  std::string cell;  // Its name for Recur, if it has one.
};

std::vector<Activation> Activations(const Node& node, const Kind& kind, int64_t direction) {
  if (node.Find("clip")) throw Error("onnx", "the attribute 'clip' is not supported");
  const onnx::AttributeProto* const given = node.Find("activations");
  std::vector<Activation> all;
  for (size_t i = 0; i < kind.activations.size(); ++i) {
    const auto at = static_cast<int>(direction * kind.activations.size() + i);
    const std::string& name =
        given && at < given->strings_size() ? given->strings(at) : kind.activations[i];
    if (name != "Sigmoid" && name != "Tanh" && name != "Relu")
      throw Error("onnx", "the activation ", name, " is not supported");
    all.emplace_back([name](const Tensor& x) {
      return name == "Sigmoid" ? nn::Sigmoid(x) : name == "Tanh" ? Tanh(x) : nn::Relu(x);
    });
  }
  return all;
}

// Gives the output at `time`, and changes the state.
using Advance = std::function<Tensor(const Tensor& time, const Tensor& x, Tensors& state)>;

Tensor Unrolled(const Tensor& inputs, bool backwards, const Advance& advance, Tensors& state) {
  Tensors steps(inputs.dims()[0]);
  for (int64_t i = 0; i < steps.size(); ++i) {
    const int64_t time = backwards ? std::ssize(steps) - 1 - i : i;
    steps[time] = advance(time, Take(inputs, time, 0), state);
  }
  return Stack(steps);
}

Tensor Looped(ir::Builder& builder, const Tensor& inputs, bool backwards, const Advance& advance,
              Tensors& state) {
  const Tensor length = Dim(inputs, 0);
  const Shape shape = ShapeOf(state[0]);
  const auto pack = [](const Tensor& count, const Tensor& outputs, const Tensors& parts) {
    std::vector<ir::Expr> all = {ir::ToExpr(count), ir::ToExpr(outputs)};
    for (const Tensor& part : parts) all.push_back(ir::ToExpr(part));
    return ir::MakeStruct(std::move(all));
  };
  const auto unpack = [&](const ir::Expr& carried) {
    Tensors all;
    for (const ir::Expr& leaf : ir::Leaves(carried)) all.push_back(ir::ToTensor(leaf));
    state.assign(all.begin() + 2, all.end());
    return std::pair(all[0], all[1]);
  };
  const ir::Expr initial = pack(0, Zeros({length, shape[0], shape[1]}, inputs.dtype()), state);
  const ir::Expr last = builder.Loop(
      initial.type(), initial,
      [&](const ir::Expr& carried) { return ir::ToExpr(unpack(carried).first < length); },
      [&](const ir::Expr& carried) {
        const auto [count, outputs] = unpack(carried);
        const Tensor time = backwards ? length - 1 - count : count;
        const Tensor output = advance(time, Take(inputs, time, 0), state);
        for (Tensor& part : state) part = ExpectShape(part, shape);
        return pack(count + 1, Scatter(outputs, time, output, 0, false), state);
      });
  return unpack(last).second;
}

// Whether the layer is one that PyTorch has, which a single primitive runs.
bool HasPrimitive(const Node& node, const Kind& kind) {
  const onnx::AttributeProto* const given = node.Find("activations");
  for (int i = 0; given != nullptr && i < given->strings_size(); ++i) {
    if (given->strings(i) != kind.activations[i % kind.activations.size()]) return false;
  }
  for (int i = 0; i < 7; ++i) {
    if (node.Optional(i) && IsSecret(node[i])) return false;
  }
  if (node.Optional(4) || node.Optional(7) || node.Flag("input_forget")) return false;
  return kind.cell == "lstm" || (kind.cell == "gru" && node.Flag("linear_before_reset"));
}

// `bias` is that of the input.
Tensors ByPrimitive(const Cell& cell, const Kind& kind, const Tensor& x, const Tensor& bias,
                    bool backwards, const Tensors& state) {
  const auto in_order = [&](const Tensor& y) {
    return backwards ? Narrow(y, 0, Dim(y, 0) - 1, Dim(y, 0), -1) : y;
  };
  const Tensor weights = OfDirection(cell.node[1], cell.direction);
  Tensor sums;
  if (kind.cell == "lstm") {
    sums = nn::Linear(in_order(x), weights, bias + cell.bias);
  } else {
    const Tensor given = nn::Linear(in_order(x), weights, bias), fresh = cell.Gate(given, 2);
    sums = Concat({cell.Gate(given, 0, 2) + cell.Gate(cell.bias, 0, 2),
                   BroadcastTo(cell.Gate(cell.bias, 2), ShapeOf(fresh)), fresh},
                  2);
  }
  Tensors results = Recur(kind.cell, Reshape(sums, {Dim(x, 0), Dim(x, 1), 4, cell.hidden}),
                          cell.recurrence, state);
  results[0] = in_order(results[0]);
  return results;
}

// The outputs at every time, and then the last state.
Tensors RunDirection(const Node& node, const Kind& kind, int64_t direction, bool backwards) {
  const auto time_first = [&](const Tensor& x) {
    return node.Flag("layout") ? SwapAxes(x, 0, 1) : x;
  };
  const Tensor x = time_first(node[0]);
  const Tensor recurrence = OfDirection(node[2], direction);
  const Tensor width = Dim(recurrence, 0);
  const Tensor biases =
      node.Optional(3) ? OfDirection(node[3], direction) : Zeros({width * 2}, x.dtype());
  const Cell cell{node,
                  direction,
                  Dim(recurrence, 1),
                  recurrence,
                  Narrow(biases, 0, width, width),
                  Activations(node, kind, direction)};
  const Shape shape = {Dim(x, 1), cell.hidden};
  Tensors state;
  for (int i = 0; i < kind.states; ++i) {
    state.push_back(node.Optional(5 + i) ? ExpectShape(time_first(node[5 + i])[direction], shape)
                                         : Zeros(shape, x.dtype()));
  }
  if (HasPrimitive(node, kind))
    return ByPrimitive(cell, kind, x, Narrow(biases, 0, 0, width), backwards, state);
  const Advance advance = [&](const Tensor& time, const Tensor& input, Tensors& current) {
    const Tensors next = kind.step(cell, input, current);
    if (!node.Optional(4)) return (current = next)[0];
    const Tensor is_inside = ExpandDims(node[4] > time, 1);
    for (size_t i = 0; i < next.size(); ++i) current[i] = Where(is_inside, next[i], current[i]);
    return Where(is_inside, next[0], 0);
  };
  const Tensor inputs = nn::Linear(x, OfDirection(node[1], direction), Narrow(biases, 0, 0, width));
  const Tensor outputs = x.dims()[0] >= 1 && x.dims()[0] <= kMaxUnrolled
                             ? Unrolled(inputs, backwards, advance, state)
                             : Looped(node.application.builder, inputs, backwards, advance, state);
  state.insert(state.begin(), outputs);
  return state;
}

Converter Recurrent(const Kind& kind) {
  return [kind](const Node& node) {
    if (node[0].rank() != 3)
      throw Error("shape", "the input must have three axes, not ", node[0].spec());
    const int ways = node.Choice("direction", {"forward", "reverse", "bidirectional"});
    std::vector<Tensors> runs = {RunDirection(node, kind, 0, ways == 1)};
    if (ways == 2) runs.push_back(RunDirection(node, kind, 1, true));
    Tensors results;
    for (int i = 0; i <= kind.states; ++i) {
      const Tensor joined =
          ways == 2 ? Stack({runs[0][i], runs[1][i]}, -3) : ExpandDims(runs[0][i], -3);
      results.push_back(node.Flag("layout") ? MoveAxis(joined, -2, 0) : joined);
    }
    return results;
  };
}

}  // namespace

void AddRecurrent(Converters& table) {
  table.Add("GRU", Recurrent({StepGru, 1, {"Sigmoid", "Tanh"}, "gru"}));
  table.Add("LSTM", Recurrent({StepLstm, 2, {"Sigmoid", "Tanh", "Tanh"}, "lstm"}));
  table.Add("RNN", Recurrent({StepRnn, 1, {"Tanh"}}));
}

}  // namespace tributary::models
