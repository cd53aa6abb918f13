#include "secure/sharing/dealer.h"

#include <map>

#include "base/error.h"
#include "secure/sharing/order.h"

namespace tributary::secret {
namespace {

using kernels::Fold;

// `kept` has the masks of inputs, by their numbers.
void Fill(const Order& order, Channel& channel, std::map<int, Ring>& kept) {
  const Needs needs = order.needs();
  const int last = channel.parties() - 1;
  Tensors masks;
  for (const auto& [dims, sharing, input, is_kept] : needs.masks) {
    if (is_kept) {
      const Ring& mask = masks.emplace_back(kept[input]);
      if (!mask.defined() || mask.dims() != dims)
        throw Error("secret-channel", "an order names a mask that was never dealt");
      continue;
    }
    Ring& mask = masks.emplace_back(Draw(channel.RandomnessWith(last), dims, sharing));
    for (int party = 0; party < last; ++party)
      DrawInto(channel.RandomnessWith(party), sharing == Sharing::kBits ? Fold::kXor : Fold::kAdd,
               mask);
    if (input > 0) kept[input] = mask;
  }
  Tensors corrections = order.protocol->deal(order, masks);
  for (size_t i = 0; i < corrections.size(); ++i) {
    const Fold fold = needs.corrections[i].sharing == Sharing::kBits ? Fold::kXor : Fold::kSubtract;
    for (int party = 0; party < last; ++party)
      DrawInto(channel.RandomnessWith(party), fold, corrections[i]);
    Send(channel, last, corrections[i]);
  }
}

}  // namespace

void Deal(Channel& channel) {
  const int last = channel.parties() - 1;
  std::map<int, Ring> kept;
  while (true) {
    for (const Order& order : DecodeOrders(channel.ReceiveMessage(last)))
      Fill(order, channel, kept);
    channel.Flush(last);
  }
}

}  // namespace tributary::secret
