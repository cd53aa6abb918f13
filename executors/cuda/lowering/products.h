#ifndef TRIBUTARY_EXECUTORS_CUDA_LOWERING_PRODUCTS_H_
#define TRIBUTARY_EXECUTORS_CUDA_LOWERING_PRODUCTS_H_

#include <cstdint>

#include "executors/cuda/lowering/reductions.h"

namespace tributary::cuda {

struct Factor {
  // A callable from (batch, row or column, depth) to an element.
  Writer element;
  DType dtype;
  // Whether elements that follow each other in depth lie together in memory.
  bool is_along;
  // The node, if it is this factor as a dense array. Otherwise -1.
  int node = -1;
};

// A batch of matrix products, which a convolution is too.
struct Contraction {
  DType dtype;
  int64_t batches, rows, columns, depth;
  Factor left, right;
  // A callable from (batch, row, column) to a position in the anchor, unless that is row-major.
  Writer place;
};

// A node that is an array of [batches, size, depth] if `is_along`, or else [batches, depth, size].
Factor DenseFactor(const plan::Graph& graph, int node, int64_t size, int64_t depth, bool is_along);

// Adds the launches that compute the builder's anchor, and the ops that follow it. Thin products
// become reductions, large ones go to cuBLAS, and the rest are cut into tiles. The choice follows
// from one client's sizes alone.
void AddContraction(StretchBuilder& builder, const Contraction& product);

// Adds one launch that writes the product to scratch, in row-major order.
void AddProductInto(StretchBuilder& builder, const Contraction& product,
                    StretchBuilder::Buffer scratch);

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_LOWERING_PRODUCTS_H_
