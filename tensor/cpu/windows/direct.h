#ifndef TRIBUTARY_TENSOR_CPU_WINDOWS_DIRECT_H_
#define TRIBUTARY_TENSOR_CPU_WINDOWS_DIRECT_H_

#include <cstdint>
#include <span>

// The arithmetic of a direct convolution of float32. Its vectors run along the positions of an
// image, so neither the images nor the weights change their layout. All strides are in elements.
namespace tributary::direct {

// A weight of a filter, and where the elements that it multiplies begin.
struct Term {
  int64_t weight, source;
};

// In each group, image and row, and at each position:
//   results = the sum over the terms of weights[term.weight] * sources[term.source + position].
struct Sums {
  std::span<const Term> terms;
  int64_t groups, images, rows, positions;
  int64_t weight_group, weight_row;
  int64_t source_group, source_image;
  int64_t result_group, result_image, result_row;
};

// How many elements past the last position of `sources` must be readable.
inline constexpr int64_t kOverrun = 16;

// Each sum goes through the terms in order.
void ComputeResults(const Sums& sums, const float* weights, const float* sources, float* results);

// Adds the cotangent of the weights to `weights`, from that of the results. Term `i` must have
// weight `i`.
void AddToWeights(const Sums& sums, const float* sources, const float* results, float* weights);

}  // namespace tributary::direct

#endif  // TRIBUTARY_TENSOR_CPU_WINDOWS_DIRECT_H_
