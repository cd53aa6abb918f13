#ifndef TRIBUTARY_SECURE_SHARING_SHADOW_H_
#define TRIBUTARY_SECURE_SHARING_SHADOW_H_

#include "absl/functional/function_ref.h"
#include "secure/sharing/rules/rules.h"

namespace tributary::secret {

// `--check-numerics`: gives what `run` makes of `call`, with the result of the same op on the plain
// values beside it. Throws error[numerics] if that is outside the range, or if the two have parted.
Secret::Parts RunShadowed(const Call& call, absl::FunctionRef<Secret::Parts()> run);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_SHADOW_H_
