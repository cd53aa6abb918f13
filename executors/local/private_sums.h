#ifndef TRIBUTARY_EXECUTORS_LOCAL_PRIVATE_SUMS_H_
#define TRIBUTARY_EXECUTORS_LOCAL_PRIVATE_SUMS_H_

#include "absl/functional/function_ref.h"
#include "executors/context.h"
#include "executors/cpu/routine.h"
#include "executors/value.h"

namespace tributary {

// Runs one of the private intrinsics of compiler/ir/protection.h: it samples, clips and adds noise.
// `leaves` are those of its argument, less the function, which is `contribute`.
// Throws an Error.
Value RunPrivately(const plan::PrivateCall& call, Value leaves,
                   absl::FunctionRef<Value(Value, const Context&)> contribute,
                   const Context& context);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_PRIVATE_SUMS_H_
