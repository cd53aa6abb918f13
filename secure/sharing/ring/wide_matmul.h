#ifndef TRIBUTARY_SECURE_SHARING_RING_WIDE_MATMUL_H_
#define TRIBUTARY_SECURE_SHARING_RING_WIDE_MATMUL_H_

#include "secure/sharing/ring/ring.h"

namespace tributary::secret {

// What `ops.matmul` gives, modulo 2^128. The shapes must fit, and `result` is that of the product.
// Unless `is_portable`, it uses the vector instructions for this that some processors have.
Ring MultiplyMatrices(const Ring& a, bool transpose_a, const Ring& b, bool transpose_b,
                      const Dims& result, bool is_portable = false);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_RING_WIDE_MATMUL_H_
