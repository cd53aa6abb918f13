#ifndef TRIBUTARY_SECURE_SEALED_CHANNEL_H_
#define TRIBUTARY_SECURE_SEALED_CHANNEL_H_

#include <memory>
#include <string>
#include <vector>

#include "secure/channel.h"
#include "secure/switchboard.h"

namespace tributary {

// A channel whose records are encrypted and authenticated from end to end. `secrets` has one for
// each member, which this one shares with it, and `id` salts the keys that are derived from them.
std::unique_ptr<Channel> MakeSealedChannel(Endpoint endpoint, std::string id,
                                           const std::vector<std::string>& secrets);

}  // namespace tributary

#endif  // TRIBUTARY_SECURE_SEALED_CHANNEL_H_
