#ifndef TRIBUTARY_TESTS_TENSOR_SAMPLES_H_
#define TRIBUTARY_TESTS_TENSOR_SAMPLES_H_

#include <string_view>
#include <vector>

#include "tensor/ops/op.h"

namespace tributary {

// A valid use of a primitive. Its floating operands are float64, and away from any kink.
struct Sample {
  Tensors operands;
  Attributes attributes;
};

// Empty for a primitive that has none.
std::vector<Sample> SamplesOf(std::string_view primitive);

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_TENSOR_SAMPLES_H_
