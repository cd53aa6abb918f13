#ifndef TRIBUTARY_TENSOR_CPU_BINS_H_
#define TRIBUTARY_TENSOR_CPU_BINS_H_

#include "tensor/cpu/kernel.h"

namespace tributary {

// The kernel of ops.add_to_bins(totals, bins, groups, values), which makes the histograms of
// boosted trees. For each row r, each k and each column c, it adds the pair values[r, k] to
// totals[groups[r, k], c, bins[r, c]]. It skips a group or a bin that `totals` does not have.
Kernel AddToBinsKernel(const OpSite& site);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_BINS_H_
