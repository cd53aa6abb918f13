#include "tensor/cpu/recurrent.h"

#include <algorithm>

#include "tensor/cpu/linalg/thin_matmul.h"
#include "tensor/cpu/recurrent_back.h"
#include "tensor/cpu/recurrent_cells.h"
#include "tensor/cpu/tiling.h"
#include "tensor/cpu/vector_math.h"

namespace tributary {
namespace {

using cells::Gru;
using cells::Lstm;

template <typename Cell, typename T>
class Layer {
 public:
  explicit Layer(const Dims& dims) : length_(dims[0]), batch_(dims[1]), width_(dims[3]) {}

  // The packed weights, and then the recurrent sums of one time.
  size_t scratch_bytes() const { return (WeightsSize() + batch_ * Recurrent()) * sizeof(T); }

  void Forward(const Buffers& buffers) const {
    const Panels<T> weights = Packed(buffers, 1, true);
    const int64_t row = Cell::kParts * width_;
    RowsOf<const T> hidden = {buffers.in<T>(2), width_}, memory = {buffers.in<T>(3), width_};
    for (int64_t time = 0; time < length_; ++time) {
      T* const z = buffers.out<T>() + time * batch_ * row;
      weights.Multiply(hidden, batch_, {z, row}, time % 2 == 0);
      ForEachRow([&](int64_t i) {
        const T* const x = buffers.in<T>(0) + (time * batch_ + i) * Cell::kGates * width_;
        Apply(VectorOp::kAdd, z + i * row, x, z + i * row, Recurrent());
        std::copy_n(memory.first + i * memory.stride, width_, z + i * row + Cell::kBefore * width_);
        Step(Cell(), x, z + i * row);
      });
      hidden = {z + Cell::kHidden * width_, row};
      memory = {z + Cell::kMemory * width_, row};
    }
  }

  void Backward(const Buffers& buffers) const {
    const Panels<T> weights = Packed(buffers, 2, false);
    T* const recalled = weights.elements + WeightsSize();
    const int64_t row = (Cell::kGates + 1) * width_;
    std::fill_n(recalled, batch_ * width_, T{0});
    for (int64_t time = length_; time-- > 0;) {
      T* const y = buffers.out<T>() + time * batch_ * row;
      const T* const later = time + 1 < length_ ? y + batch_ * row : nullptr;
      if (later != nullptr)
        weights.Multiply({later, row}, batch_, {recalled, width_}, time % 2 == 0);
      ForEachRow([&](int64_t i) {
        const int64_t at = (time * batch_ + i) * Cell::kParts * width_;
        const T* const of_hidden = recalled + i * width_;
        const T* const of_memory = later ? later + i * row + Cell::kGates * width_ : of_hidden;
        cells::BackInVectors<Cell, T>({buffers.in<T>(1) + at, buffers.in<T>(0) + at, of_hidden,
                                       of_memory, y + i * row, width_});
      });
    }
  }

  void Tangent(const Buffers& buffers) const {
    const Panels<T> weights = Packed(buffers, 2, true);
    T* const recalled = weights.elements + WeightsSize();
    const int64_t row = Cell::kParts * width_;
    for (int64_t time = 0; time < length_; ++time) {
      T* const out = buffers.out<T>() + time * batch_ * row;
      const T* const earlier = time > 0 ? out - batch_ * row : nullptr;
      if (earlier != nullptr)
        weights.Multiply({earlier + Cell::kHidden * width_, row}, batch_, {recalled, Recurrent()},
                         time % 2 == 0);
      ForEachRow([&](int64_t i) {
        const int64_t at = time * batch_ + i;
        for (int64_t j = 0; j < width_; ++j) {
          auto t = cells::LoadParts<Cell::kGates + 1>(
              buffers.in<T>(0) + at * (Cell::kGates + 1) * width_ + j, width_);
          if (earlier != nullptr) {
            for (int gate = 0; gate < Cell::kRecurrentGates; ++gate)
              t[gate] += recalled[i * Recurrent() + gate * width_ + j];
            t.back() += earlier[i * row + Cell::kMemory * width_ + j];
          }
          cells::StoreParts(
              cells::Ahead<Cell>(
                  cells::LoadParts<Cell::kParts>(buffers.in<T>(1) + at * row + j, width_), t),
              out + i * row + j, width_);
        }
      });
    }
  }

 private:
  int64_t Recurrent() const { return Cell::kRecurrentGates * width_; }
  int64_t WeightsSize() const {
    return std::max(Panels<T>::SizeOf(width_, Recurrent()), Panels<T>::SizeOf(Recurrent(), width_));
  }

  Panels<T> Packed(const Buffers& buffers, int operand, bool is_transposed) const {
    const Panels<T> weights{reinterpret_cast<T*>(buffers.scratch),
                            is_transposed ? width_ : Recurrent(),
                            is_transposed ? Recurrent() : width_};
    weights.Pack(buffers.in<T>(operand), is_transposed);
    return weights;
  }

  template <typename Visit>
  void ForEachRow(const Visit& visit) const {
    InRuns(batch_, ItemsPerTile(Cell::kParts * width_), 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) visit(i);
    });
  }

  static void Apply(VectorOp op, const T* a, const T* b, T* out, int64_t count) {
    const std::array<const void*, 2> operands = {a, b};
    FindVectorKernel(op, DTypeOf<T>())(operands.data(), out, count);
  }

  // Each of these finds the recurrent gates' sums and the memory before in `z`, and completes it.

  void Step(Lstm /*cell*/, const T* /*x*/, T* z) const {
    const auto at = [&](Lstm::Part part) { return z + part * width_; };
    Apply(VectorOp::kSigmoid, z, nullptr, z, Lstm::kNew * width_);
    Apply(VectorOp::kTanh, at(Lstm::kNew), nullptr, at(Lstm::kNew), width_);
    Apply(VectorOp::kMultiply, at(Lstm::kForget), at(Lstm::kBefore), at(Lstm::kMemory), width_);
    Apply(VectorOp::kMultiply, at(Lstm::kInput), at(Lstm::kNew), at(Lstm::kHidden), width_);
    Apply(VectorOp::kAdd, at(Lstm::kMemory), at(Lstm::kHidden), at(Lstm::kMemory), width_);
    Apply(VectorOp::kTanh, at(Lstm::kMemory), nullptr, at(Lstm::kSquashed), width_);
    Apply(VectorOp::kMultiply, at(Lstm::kOutput), at(Lstm::kSquashed), at(Lstm::kHidden), width_);
  }

  void Step(Gru /*cell*/, const T* x, T* z) const {
    const auto at = [&](Gru::Part part) { return z + part * width_; };
    T *const fresh = at(Gru::kNew), *const hidden = at(Gru::kHidden);
    Apply(VectorOp::kSigmoid, z, nullptr, z, Gru::kRecalled * width_);
    Apply(VectorOp::kMultiply, at(Gru::kReset), at(Gru::kRecalled), fresh, width_);
    Apply(VectorOp::kAdd, x + Recurrent(), fresh, fresh, width_);
    Apply(VectorOp::kTanh, fresh, nullptr, fresh, width_);
    Apply(VectorOp::kSubtract, at(Gru::kBefore), fresh, hidden, width_);
    Apply(VectorOp::kMultiply, at(Gru::kUpdate), hidden, hidden, width_);
    Apply(VectorOp::kAdd, fresh, hidden, hidden, width_);
  }

  int64_t length_, batch_, width_;
};

// `run(layer, buffers)` calls one of the layer's passes.
template <typename Run>
Kernel KernelOf(const OpSite& site, Run run) {
  return cells::WithCell(site.text(0), [&]<typename Cell>() {
    const auto make = [&](auto layer) -> Kernel {
      return {[=](const Buffers& buffers) { run(layer, buffers); }, layer.scratch_bytes()};
    };
    return site.result.dtype == DType::kFloat32 ? make(Layer<Cell, float>(site.result.dims))
                                                : make(Layer<Cell, double>(site.result.dims));
  });
}

}  // namespace

Kernel RecurKernel(const OpSite& site) {
  return KernelOf(site, [](const auto& layer, const Buffers& buffers) { layer.Forward(buffers); });
}

Kernel RecurBackwardKernel(const OpSite& site) {
  return KernelOf(site, [](const auto& layer, const Buffers& buffers) { layer.Backward(buffers); });
}

Kernel RecurTangentKernel(const OpSite& site) {
  return KernelOf(site, [](const auto& layer, const Buffers& buffers) { layer.Tangent(buffers); });
}

}  // namespace tributary
