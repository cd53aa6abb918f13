#ifndef TRIBUTARY_SECURE_HANDSHAKE_H_
#define TRIBUTARY_SECURE_HANDSHAKE_H_

#include <memory>

#include "secure/channel.h"
#include "secure/identity/trust.h"
#include "secure/switchboard.h"

namespace tributary {

// Greets every other member, as proto/sharing.proto describes. All keys are new, and none is ever
// stored, so no randomness of one meeting can come back in another. Throws an Error.
std::unique_ptr<Channel> Handshake(Endpoint endpoint, const Terms& terms, const Trust& trust);

}  // namespace tributary

#endif  // TRIBUTARY_SECURE_HANDSHAKE_H_
