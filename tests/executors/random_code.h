#ifndef TRIBUTARY_TESTS_EXECUTORS_RANDOM_CODE_H_
#define TRIBUTARY_TESTS_EXECUTORS_RANDOM_CODE_H_

#include <cstdint>

#include "tensor/tensor.h"

// Seeded programs on three arrays, for the property tests of plans.
namespace tributary {

// Random ops on earlier values, so that plans meet sharing, views, broadcasts and dead ends.
Tensors RandomCode(const Tensors& inputs, uint64_t seed);

// Sums of products of square matrices, so that any value may be a factor, a base or both.
Tensors RandomUpdates(const Tensors& inputs, uint64_t seed);

// Layers and products.
Tensors RandomLayers(const Tensors& inputs, uint64_t seed);

// Each row of the first input stays apart, so a row that is not finite leaves the others worth
// comparing.
Tensors RandomRowLayers(const Tensors& inputs, uint64_t seed);

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_EXECUTORS_RANDOM_CODE_H_
