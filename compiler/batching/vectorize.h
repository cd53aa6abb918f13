#ifndef TRIBUTARY_COMPILER_BATCHING_VECTORIZE_H_
#define TRIBUTARY_COMPILER_BATCHING_VECTORIZE_H_

#include <vector>

#include "compiler/ir/builder.h"

namespace tributary::ir {

struct Vectorized {
  Expr result;
  // For each leaf of the result, whether it has a batch axis. The others are equal for all
  // elements.
  std::vector<bool> is_mapped;
};

// Emits code that gives what `lambda`, a local function, gives for each element of a batch. Each
// leaf of `argument` has `size` elements along its first axis. The lambda's free variables are
// shared by all of them. What is emitted is ordinary building blocks, so it can be differentiated
// or mapped again.
//
// Each op follows the batching rule in its row. Elements that take different branches, or leave a
// loop at different times, are gathered into smaller batches, so no element runs code that it would
// not run alone. Whatever cannot be batched runs in a loop over the elements.
Vectorized Vectorize(Builder& builder, const Expr& lambda, const Expr& argument,
                     const Tensor& size);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_BATCHING_VECTORIZE_H_
