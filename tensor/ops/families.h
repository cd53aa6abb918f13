#ifndef TRIBUTARY_TENSOR_OPS_FAMILIES_H_
#define TRIBUTARY_TENSOR_OPS_FAMILIES_H_

#include "tensor/ops/op_table.h"

namespace tributary {

// Each is in the file of its name.
void AddActivationOps(OpTable& table);
void AddArithmeticOps(OpTable& table);
void AddContractionOps(OpTable& table);
void AddConvolutionOps(OpTable& table);
void AddCreationOps(OpTable& table);
void AddCumulativeOps(OpTable& table);
void AddDecompositionOps(OpTable& table);
void AddIndexingOps(OpTable& table);
void AddLayerOps(OpTable& table);
void AddLogicOps(OpTable& table);
void AddLossOps(OpTable& table);
void AddManipulationOps(OpTable& table);
void AddMatmulOps(OpTable& table);
void AddMatrixOps(OpTable& table);
void AddNormalizationOps(OpTable& table);
void AddPoolingOps(OpTable& table);
void AddRaggedOps(OpTable& table);
void AddRandomOps(OpTable& table);
void AddRecurrentOps(OpTable& table);
void AddReductionOps(OpTable& table);
void AddSegmentOps(OpTable& table);
void AddShapeOps(OpTable& table);
void AddSortingOps(OpTable& table);
void AddStatisticsOps(OpTable& table);
void AddTextOps(OpTable& table);
void AddTranscendentalOps(OpTable& table);
void AddTrigonometryOps(OpTable& table);

// These come after all families.
void AddFallbacks(OpTable& table);
void AddWindowFallbacks(OpTable& table);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_OPS_FAMILIES_H_
