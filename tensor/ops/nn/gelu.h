#ifndef TRIBUTARY_TENSOR_OPS_NN_GELU_H_
#define TRIBUTARY_TENSOR_OPS_NN_GELU_H_

namespace tributary {

class OpTable;

// Adds nn.gelu, and a primitive for each of its two forms and for their slopes.
void AddGeluOps(OpTable& table);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_OPS_NN_GELU_H_
