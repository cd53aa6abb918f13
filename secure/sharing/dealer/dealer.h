#ifndef TRIBUTARY_SECURE_SHARING_DEALER_DEALER_H_
#define TRIBUTARY_SECURE_SHARING_DEALER_DEALER_H_

#include "secure/channel.h"

namespace tributary::secret {

// Fills the last party's orders until the channel breaks or is cancelled, and throws that Error. A
// dealer knows every mask, and sees no masked value and no program.
[[noreturn]] void Deal(Channel& channel);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_DEALER_DEALER_H_
