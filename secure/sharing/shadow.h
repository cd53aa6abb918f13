#ifndef TRIBUTARY_SECURE_SHARING_SHADOW_H_
#define TRIBUTARY_SECURE_SHARING_SHADOW_H_

#include "absl/functional/function_ref.h"
#include "secure/sharing/rules/rules.h"

namespace tributary::secret {

// Checks the numerics of one op. Returns the result of `run`, with the result of the same op on the
// plain values beside it. Throws error[numerics] if the plain result is outside the range, or if
// the two results differ too much.
Secret::Parts RunShadowed(const Call& call, absl::FunctionRef<Secret::Parts()> run);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_SHADOW_H_
