#ifndef TRIBUTARY_SECURE_HANDSHAKE_H_
#define TRIBUTARY_SECURE_HANDSHAKE_H_

#include <memory>

#include "secure/channel.h"
#include "secure/identity/trust.h"
#include "secure/switchboard.h"

namespace tributary {

// Authenticates and agrees keys with every other member, as proto/sharing.proto describes. All keys
// are fresh and none is ever stored, so no randomness can repeat in a later computation. Throws an
// Error on failure.
std::unique_ptr<Channel> Handshake(Endpoint endpoint, const Terms& terms, const Trust& trust);

}  // namespace tributary

#endif  // TRIBUTARY_SECURE_HANDSHAKE_H_
