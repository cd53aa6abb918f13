#ifndef TRIBUTARY_EXECUTORS_CUDA_KERNELS_RECURRENT_H_
#define TRIBUTARY_EXECUTORS_CUDA_KERNELS_RECURRENT_H_

#include "executors/cuda/kernels/elements.h"
#include "tensor/cpu/recurrent_cells.h"

// One time of a recurrent layer, after the product with its weights. A thread takes one element of
// each gate and part. Arrays are [time, batch, gates or parts, width].
namespace tributary::kernels {

// Each completes `z`, which has the recurrent gates' sums and the memory before. `last` is the
// input's sum for the last gate.

template <typename T>
void Complete(cells::Lstm /*cell*/, T /*last*/, cells::Parts<cells::Lstm, T>& z) {
  using Cell = cells::Lstm;
  for (int gate = 0; gate < Cell::kNew; ++gate) z[gate] = Sigmoid(z[gate]);
  z[Cell::kNew] = tanh(z[Cell::kNew]);
  z[Cell::kMemory] = z[Cell::kForget] * z[Cell::kBefore] + z[Cell::kInput] * z[Cell::kNew];
  z[Cell::kSquashed] = tanh(z[Cell::kMemory]);
  z[Cell::kHidden] = z[Cell::kOutput] * z[Cell::kSquashed];
}

template <typename T>
void Complete(cells::Gru /*cell*/, T last, cells::Parts<cells::Gru, T>& z) {
  using Cell = cells::Gru;
  for (int gate = 0; gate < Cell::kRecalled; ++gate) z[gate] = Sigmoid(z[gate]);
  z[Cell::kNew] = tanh(last + z[Cell::kReset] * z[Cell::kRecalled]);
  z[Cell::kHidden] = z[Cell::kNew] + z[Cell::kUpdate] * (z[Cell::kBefore] - z[Cell::kNew]);
}

struct Moment {
  // This thread's element of one part of an array that has `parts`, `later` times from now.
  int At(int parts, int part, int later = 0) const {
    return (((time + later) * batch + own.quotient) * parts + part) * width.value() + own.remainder;
  }
  // The same in an array that has only one time.
  int Now(int parts, int part) const { return At(parts, part, -time); }

  int time, batch;
  Divisor width;
  Divisor::Parts own = width.Split(blockIdx.x * kThreads + threadIdx.x);
};

template <typename Cell, typename T>
void StepForward(Moment at, Span<const T> x, Span<const T> recalled, Span<const T> first_memory,
                 Span<T> out) {
  if (at.own.quotient >= at.batch) return;
  cells::Parts<Cell, T> z;
  for (int gate = 0; gate < Cell::kRecurrentGates; ++gate)
    z[gate] = recalled[at.Now(Cell::kRecurrentGates, gate)] + x[at.At(Cell::kGates, gate)];
  z[Cell::kBefore] =
      at.time == 0 ? first_memory[at.Now(1, 0)] : out[at.At(Cell::kParts, Cell::kMemory, -1)];
  Complete(Cell(), x[at.At(Cell::kGates, Cell::kGates - 1)], z);
  for (int part = 0; part < Cell::kParts; ++part) out[at.At(Cell::kParts, part)] = z[part];
}

// At the last time there is nothing in `recalled`.
template <typename Cell, typename T>
void StepBack(Moment at, bool is_last, Span<const T> cotangents, Span<const T> parts,
              Span<const T> recalled, Span<T> out) {
  if (at.own.quotient >= at.batch) return;
  constexpr int kInputs = Cell::kGates + 1;
  cells::Parts<Cell, T> z, g;
  for (int part = 0; part < Cell::kParts; ++part) {
    z[part] = parts[at.At(Cell::kParts, part)];
    g[part] = cotangents[at.At(Cell::kParts, part)];
  }
  if (!is_last) {
    g[Cell::kHidden] += recalled[at.Now(1, 0)];
    g[Cell::kMemory] += out[at.At(kInputs, Cell::kGates, 1)];
  }
  const cells::Inputs<Cell, T> back = Cell::Back(z, g);
  for (int input = 0; input < kInputs; ++input) out[at.At(kInputs, input)] = back[input];
}

}  // namespace tributary::kernels

#endif  // TRIBUTARY_EXECUTORS_CUDA_KERNELS_RECURRENT_H_
