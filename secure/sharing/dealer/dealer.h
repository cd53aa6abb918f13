#ifndef TRIBUTARY_SECURE_SHARING_DEALER_DEALER_H_
#define TRIBUTARY_SECURE_SHARING_DEALER_DEALER_H_

#include "secure/channel.h"

namespace tributary::secret {

// Serves the last party's orders until the channel breaks or is cancelled, and then throws that
// Error. A dealer knows every mask, but never sees a masked value or the program.
[[noreturn]] void Deal(Channel& channel);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_DEALER_DEALER_H_
