#ifndef TRIBUTARY_EXECUTORS_LOCAL_PRIVATE_SUMS_H_
#define TRIBUTARY_EXECUTORS_LOCAL_PRIVATE_SUMS_H_

#include "absl/functional/function_ref.h"
#include "executors/context.h"
#include "executors/cpu/routine.h"
#include "executors/value.h"

namespace tributary {

// What the function of a private intrinsic gives, and the memory that it keeps for its next call.
struct Contribution {
  Value leaves;
  int64_t kept_bytes;
};

struct Contribute {
  // Several threads may call it at once.
  absl::FunctionRef<Contribution(Value, const Context&)> call;
  // Frees the memory that the calls have kept.
  absl::FunctionRef<void()> release;
};

// Runs one of the private intrinsics of compiler/ir/protection.h: it samples, clips and adds noise.
// `leaves` are those of its argument, less the function, which is `contribute`.
// Throws an Error.
Value RunPrivately(const plan::PrivateCall& call, Value leaves, Contribute contribute,
                   const Context& context);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_PRIVATE_SUMS_H_
