#ifndef TRIBUTARY_TENSOR_OPS_NN_RECURRENT_H_
#define TRIBUTARY_TENSOR_OPS_NN_RECURRENT_H_

#include <string>

#include "tensor/tensor.h"

namespace tributary {

// Runs an "lstm" or a "gru" of tensor/cpu/recurrent_cells.h through a whole sequence. `x` holds the
// input's share of the gates' sums, as [time, batch, gates, width]. The weights are [recurrent
// gates
// * width, width]. `state` has the output and then, for an LSTM, the memory, each as [batch,
// width]. Returns the outputs at all times, and then the last state. It takes no secrets.
Tensors Recur(const std::string& cell, const Tensor& x, const Tensor& weights,
              const Tensors& state);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_OPS_NN_RECURRENT_H_
