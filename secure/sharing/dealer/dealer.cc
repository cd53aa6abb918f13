#include "secure/sharing/dealer/dealer.h"

#include <map>

#include "base/error.h"
#include "secure/sharing/dealer/order.h"
#include "secure/sharing/ring/wide.h"
#include "tensor/core_functions.h"

namespace tributary::secret {
namespace {

using kernels::Fold;

struct Mask {
  Ring whole;
  Ring of_last;  // The last party's share, if a difference may be asked for.
};

Mask DrawMask(const Field& field, bool keeps_last, Channel& channel) {
  const int last = channel.parties() - 1;
  const Ring share = Draw(channel.RandomnessWith(last), field.dims, field.sharing);
  Mask mask = keeps_last ? Mask{share + 0, share} : Mask{share};
  const Fold fold = field.sharing == Sharing::kBits ? Fold::kXor : Fold::kAdd;
  for (int party = 0; party < last; ++party)
    DrawInto(channel.RandomnessWith(party), fold, mask.whole);
  return mask;
}

Ring Difference(const Mask& mask) {
  return Generate(mask.whole.dims(), [whole = Elements(mask.whole), last = Elements(mask.of_last)](
                                         int64_t i) { return whole[i] - 2 * last[i]; });
}

// `kept` has the masks of inputs, by their numbers.
void Fill(const Order& order, Channel& channel, std::map<int, Mask>& kept) {
  const Needs needs = order.needs();
  const int last = channel.parties() - 1;
  if (needs.takes_differences && last != 1)
    throw Error("secret-channel", "the dealer got a malformed order");
  Tensors masks;
  for (const Field& field : needs.masks) {
    const bool keeps_last = needs.takes_differences || (last == 1 && field.input > 0);
    const Mask mask = field.is_kept ? kept[field.input] : DrawMask(field, keeps_last, channel);
    if (!mask.whole.defined() || mask.whole.dims() != field.dims)
      throw Error("secret-channel", "an order names a mask that was never dealt");
    if (field.input > 0) kept[field.input] = mask;
    masks.push_back(needs.takes_differences ? Difference(mask) : mask.whole);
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
  std::map<int, Mask> kept;
  while (true) {
    for (const Order& order : DecodeOrders(channel.ReceiveMessage(last)))
      Fill(order, channel, kept);
    channel.Flush(last);
  }
}

}  // namespace tributary::secret
