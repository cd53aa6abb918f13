#ifndef TRIBUTARY_TENSOR_CPU_LINALG_DECOMPOSITION_H_
#define TRIBUTARY_TENSOR_CPU_LINALG_DECOMPOSITION_H_

#include "tensor/cpu/kernel.h"

// Dense linear algebra on the last two axes of a floating array, computed in float64 whatever its
// dtype. Each takes a site of the primitive that it is named after. NaN in gives NaN out.
namespace tributary {

// By elimination with partial pivoting. Fails on a singular matrix.
Kernel SolveKernel(const OpSite& site);
// The determinant, its sign or the logarithm of its magnitude.
enum class DeterminantPart { kValue, kSign, kLogarithm };
Kernel DeterminantKernel(DeterminantPart part, const OpSite& site);
// The lower factor of a matrix's symmetric part. Fails unless that is positive definite.
Kernel CholeskyKernel(const OpSite& site);
// By Jacobi rotations. The eigenvectors of a matrix's symmetric part as columns, above one row of
// their eigenvalues in rising order.
Kernel EighKernel(const OpSite& site);
// By Householder reflections, of a matrix that is not wider than tall: the thin Q above R.
Kernel QrKernel(const OpSite& site);
// By one-sided Jacobi rotations (Hestenes 1958), of such a matrix: the thin U, above one row of
// singular values in falling order, above V.
Kernel SvdKernel(const OpSite& site);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_LINALG_DECOMPOSITION_H_
