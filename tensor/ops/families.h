#ifndef TRIBUTARY_TENSOR_OPS_FAMILIES_H_
#define TRIBUTARY_TENSOR_OPS_FAMILIES_H_

#include "tensor/op_table.h"

namespace tributary {

// Each is in the file of its name.
void AddArithmeticOps(OpTable& table);
void AddConvolutionOps(OpTable& table);
void AddCreationOps(OpTable& table);
void AddIndexingOps(OpTable& table);
void AddLayerOps(OpTable& table);
void AddLogicOps(OpTable& table);
void AddLossOps(OpTable& table);
void AddMatmulOps(OpTable& table);
void AddRandomOps(OpTable& table);
void AddReductionOps(OpTable& table);
void AddShapeOps(OpTable& table);
void AddTextOps(OpTable& table);
void AddTranscendentalOps(OpTable& table);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_OPS_FAMILIES_H_
