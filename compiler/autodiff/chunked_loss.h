#ifndef TRIBUTARY_COMPILER_AUTODIFF_CHUNKED_LOSS_H_
#define TRIBUTARY_COMPILER_AUTODIFF_CHUNKED_LOSS_H_

#include <optional>
#include <span>

#include "compiler/ir/builder.h"

namespace tributary::ir {

// Emits a call of nn.cross_entropy as a loop over chunks of rows, if its scores come from a product
// with a large vocabulary. Each chunk's scores are computed, used for the loss and its gradient,
// and dropped. The whole scores are then computed only if something else reads them.
//
// Returns nothing for any other op, and for a call that is not of this form.
std::optional<Tensor> CrossEntropyInChunks(Builder& builder, const Op& op,
                                           std::span<const Argument> arguments);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_AUTODIFF_CHUNKED_LOSS_H_
