#ifndef TRIBUTARY_SECURE_SEALED_CHANNEL_H_
#define TRIBUTARY_SECURE_SEALED_CHANNEL_H_

#include <memory>
#include <string>
#include <vector>

#include "secure/channel.h"
#include "secure/switchboard.h"

namespace tributary {

// Returns a channel whose records are encrypted and authenticated from end to end. `secrets` holds
// the secret that this member has in common with each member. The keys are derived from those
// secrets, with `id` as the salt.
std::unique_ptr<Channel> MakeSealedChannel(Endpoint endpoint, std::string id,
                                           const std::vector<std::string>& secrets);

}  // namespace tributary

#endif  // TRIBUTARY_SECURE_SEALED_CHANNEL_H_
