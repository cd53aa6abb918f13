#ifndef TRIBUTARY_SECURE_SHARING_SESSION_H_
#define TRIBUTARY_SECURE_SHARING_SESSION_H_

#include <functional>
#include <map>
#include <optional>

#include "absl/functional/function_ref.h"
#include "secure/channel.h"
#include "secure/sharing/order.h"
#include "secure/sharing/supply.h"

namespace tributary::secret {

struct Settings {
  int fraction_bits = kDefaultFractionBits;
  // Opens every value to every party, to compare it with the plain one. Only for simulation.
  bool check_numerics = false;
};

// One party's part in a joint computation. While it exists, ops on secret tensors on its thread go
// through it. All parties must run the same ops, on the same public values, in the same order.
class Session {
 public:
  // `channel` must outlive it.
  Session(Channel& channel, Settings settings);
  // A rehearsal, in which protocols only tell `listener` their orders, and give phantoms.
  Session(int parties, int fraction_bits, std::function<void(Order)> listener);
  Session(const Session&) = delete;
  ~Session();

  // Throws an Error if this thread has none.
  static Session& Current();

  const Settings& settings() const { return settings_; }
  // Throws an Error in a rehearsal.
  Channel& channel() const;
  int parties() const { return parties_; }
  // One party adds the public terms.
  bool is_first() const { return channel_ == nullptr || channel_->self() == 0; }
  // What the protocols that have run here declared.
  const Cost& cost() const { return cost_; }

  // Runs `computation`. One party also runs `rehearsal`, which must use the same protocols, on
  // another thread, so that the dealer works ahead of need.
  void RunRehearsed(absl::FunctionRef<void()> rehearsal, absl::FunctionRef<void()> computation);

  // This party's share of an input's mask, and the input less that mask.
  struct Opening {
    Ring mask;
    Ring opened;
  };
  // By the number of the input. Whoever numbers the inputs of a computation clears it afterwards.
  std::map<int, Opening>& openings() { return openings_; }

  // Starts one use of a protocol, and gives its masks. Nothing in a rehearsal.
  std::optional<Tensors> Begin(Order order);
  // Of the use that was begun last. They come later than the masks, so ask after an opening.
  Tensors Corrections();

  // Puts together every party's `shares`, in one round. Nothing else may hold those.
  Tensors Open(Tensors shares, Sharing sharing = Sharing::kSum) const;

 private:
  Channel* const channel_ = nullptr;
  const int parties_;
  const Settings settings_;
  const std::function<void(Order)> listener_;
  Session* const outer_;
  std::optional<Supply> supply_;
  Needs needs_{};
  Cost cost_;
  std::map<int, Opening> openings_;
};

inline int FractionBits() { return Session::Current().settings().fraction_bits; }

// This party's share of a value that all know.
Ring Known(const Ring& value);

// Folds the next words from `member` into a `total` that nothing else holds.
void ReceiveInto(Channel& channel, int member, kernels::Fold fold, Ring& total);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_SESSION_H_
