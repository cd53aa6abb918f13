#ifndef TRIBUTARY_TENSOR_CPU_RECURRENT_CELLS_H_
#define TRIBUTARY_TENSOR_CPU_RECURRENT_CELLS_H_

#include <array>

// The cells of recurrent layers. At each time, a cell gets a sum for each of its gates, and the
// memory of the time before. It gives some parts, which are all that its derivative needs. The last
// part is the output, and the sums of the first kRecurrentGates gates include the weights times the
// output before. Each gate and part is a vector, and a cell treats all its elements alike.
//
// The functions here are for one element, or for Tensors. The CUDA kernels include this file, so it
// may include nothing else of ours.
namespace tributary::cells {

// The gates' sums and then the memory before, or their cotangents.
template <typename Cell, typename V>
using Inputs = std::array<V, Cell::kGates + 1>;
template <typename Cell, typename V>
using Parts = std::array<V, Cell::kParts>;

// The gates are in ONNX's order.
struct Lstm {
  enum Part { kInput, kOutput, kForget, kNew, kBefore, kSquashed, kMemory, kHidden, kParts };
  static constexpr int kGates = 4, kRecurrentGates = 4;

  // Maps the cotangents `g` of the parts `z` to those of the inputs.
  template <typename V>
  static std::array<V, kGates + 1> Back(const std::array<V, kParts>& z,
                                        const std::array<V, kParts>& g) {
    const V one(1);
    const V squashed = g[kSquashed] + g[kHidden] * z[kOutput];
    const V memory = g[kMemory] + squashed * (one - z[kSquashed] * z[kSquashed]);
    return {(g[kInput] + memory * z[kNew]) * z[kInput] * (one - z[kInput]),
            (g[kOutput] + g[kHidden] * z[kSquashed]) * z[kOutput] * (one - z[kOutput]),
            (g[kForget] + memory * z[kBefore]) * z[kForget] * (one - z[kForget]),
            (g[kNew] + memory * z[kInput]) * (one - z[kNew] * z[kNew]),
            g[kBefore] + memory * z[kForget]};
  }
};

// As in PyTorch, the reset gate scales what the weights recall. That is a gate of its own, and the
// input's share of the new value is the fourth. The memory is the output.
struct Gru {
  enum Part { kUpdate, kReset, kRecalled, kNew, kBefore, kHidden, kParts, kMemory = kHidden };
  static constexpr int kGates = 4, kRecurrentGates = 3;

  template <typename V>
  static std::array<V, kGates + 1> Back(const std::array<V, kParts>& z,
                                        const std::array<V, kParts>& g) {
    const V one(1);
    const V fresh = (g[kNew] + g[kHidden] * (one - z[kUpdate])) * (one - z[kNew] * z[kNew]);
    return {(g[kUpdate] + g[kHidden] * (z[kBefore] - z[kNew])) * z[kUpdate] * (one - z[kUpdate]),
            (g[kReset] + fresh * z[kRecalled]) * z[kReset] * (one - z[kReset]),
            g[kRecalled] + fresh * z[kReset], fresh, g[kBefore] + g[kHidden] * z[kUpdate]};
  }
};

// The transpose of Back. It maps the tangents `t` of the inputs to those of the parts.
template <typename Cell, typename V>
Parts<Cell, V> Ahead(const Parts<Cell, V>& z, const Inputs<Cell, V>& t) {
  Parts<Cell, V> tangents;
  for (int part = 0; part < Cell::kParts; ++part) {
    Parts<Cell, V> unit;
    for (int i = 0; i < Cell::kParts; ++i) unit[i] = V(i == part ? 1 : 0);
    const Inputs<Cell, V> slopes = Cell::Back(z, unit);
    tangents[part] = slopes[0] * t[0];
    for (int i = 1; i <= Cell::kGates; ++i) tangents[part] = tangents[part] + slopes[i] * t[i];
  }
  return tangents;
}

}  // namespace tributary::cells

#endif  // TRIBUTARY_TENSOR_CPU_RECURRENT_CELLS_H_
