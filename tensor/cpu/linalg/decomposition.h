#ifndef TRIBUTARY_TENSOR_CPU_LINALG_DECOMPOSITION_H_
#define TRIBUTARY_TENSOR_CPU_LINALG_DECOMPOSITION_H_

#include "tensor/cpu/kernel.h"

// Dense linear algebra on the last two axes of a floating array, computed in float64 whatever its
// dtype. Each takes a site of the primitive that it is named after. A matrix with a NaN gives a
// result that is all NaN. Unlike other kernels these allocate as they run, a few times the size of
// one matrix.
namespace tributary {

// Solves by LU decomposition with partial pivoting. Fails if a pivot is exactly zero.
Kernel SolveKernel(const OpSite& site);
// The determinant, its sign or the logarithm of its magnitude.
enum class DeterminantPart { kValue, kSign, kLogarithm };
Kernel DeterminantKernel(DeterminantPart part, const OpSite& site);
// The lower factor of a matrix's symmetric part. Fails unless that is positive definite.
Kernel CholeskyKernel(const OpSite& site);
// The eigenvectors of a matrix's symmetric part as columns, above one row of their eigenvalues in
// rising order. The element of largest magnitude in each vector is positive.
Kernel EighKernel(const OpSite& site);
// The thin Q above R, with the signs that Householder reflections give. The matrix must not be
// wider than it is tall.
Kernel QrKernel(const OpSite& site);
// The thin U, above one row of singular values in falling order, above V. The element of largest
// magnitude in each column of V is positive. The matrix must not be wider than it is tall.
Kernel SvdKernel(const OpSite& site);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_LINALG_DECOMPOSITION_H_
