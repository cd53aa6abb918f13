#ifndef TRIBUTARY_SECURE_SHARING_RING_WIDE_MATMUL_H_
#define TRIBUTARY_SECURE_SHARING_RING_WIDE_MATMUL_H_

#include "secure/sharing/ring/ring.h"

namespace tributary::secret {

// Computes `ops.matmul` modulo 2^128. The shapes must fit, and `result` is the product's shape. It
// uses the vector instructions that some processors have for this, unless `is_portable` is set.
Ring MultiplyMatrices(const Ring& a, bool transpose_a, const Ring& b, bool transpose_b,
                      const Dims& result, bool is_portable = false);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_RING_WIDE_MATMUL_H_
