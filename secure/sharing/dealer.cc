#include "secure/sharing/dealer.h"

#include "secure/sharing/order.h"

namespace tributary::secret {
namespace {

using kernels::Fold;

void Fill(const Order& order, Channel& channel) {
  const Needs needs = order.needs();
  const int last = channel.parties() - 1;
  Tensors masks;
  for (const auto& [dims, sharing] : needs.masks) {
    Ring& mask = masks.emplace_back(Draw(channel.RandomnessWith(last), dims));
    for (int party = 0; party < last; ++party)
      DrawInto(channel.RandomnessWith(party), sharing == Sharing::kSum ? Fold::kAdd : Fold::kXor,
               mask);
  }
  Tensors corrections = order.protocol->deal(order, masks);
  for (size_t i = 0; i < corrections.size(); ++i) {
    const Sharing sharing = needs.corrections[i].sharing;
    const Fold fold = sharing == Sharing::kSum    ? Fold::kSubtract
                      : sharing == Sharing::kBits ? Fold::kXor
                                                  : Fold::kSubtractHalves;
    for (int party = 0; party < last; ++party)
      DrawInto(channel.RandomnessWith(party), fold, corrections[i]);
    channel.Write(last, corrections[i].bytes());
  }
}

}  // namespace

void Deal(Channel& channel) {
  const int last = channel.parties() - 1;
  while (true) {
    for (const Order& order : DecodeOrders(channel.ReceiveMessage(last))) Fill(order, channel);
    channel.Flush(last);
  }
}

}  // namespace tributary::secret
