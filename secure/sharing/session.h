#ifndef TRIBUTARY_SECURE_SHARING_SESSION_H_
#define TRIBUTARY_SECURE_SHARING_SESSION_H_

#include <functional>
#include <map>
#include <optional>

#include "absl/functional/function_ref.h"
#include "secure/channel.h"
#include "secure/sharing/dealer/order.h"
#include "secure/sharing/dealer/supply.h"
#include "secure/sharing/range_check.h"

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
  // Starts a rehearsal, in which protocols only report their orders to `listener` and return
  // phantoms.
  Session(int parties, int fraction_bits, std::function<void(Order)> listener);
  Session(const Session&) = delete;
  ~Session();

  // Throws an Error if this thread has none.
  static Session& Current();

  const Settings& settings() const { return settings_; }
  // Throws an Error in a rehearsal.
  Channel& channel() const;
  bool is_rehearsal() const { return channel_ == nullptr; }
  int parties() const { return parties_; }
  // Whether this is the one party that adds public terms to its shares.
  bool is_first() const { return is_rehearsal() || channel_->self() == 0; }
  // The total declared cost of the protocols that have run in this session.
  const Cost& cost() const { return cost_; }
  RangeCheck& ranges() { return ranges_; }

  // Runs `computation`. One party also runs `rehearsal`, which must use the same protocols, on
  // another thread, so that the dealer works ahead of need.
  void RunRehearsed(absl::FunctionRef<void()> rehearsal, absl::FunctionRef<void()> computation);

  // This party's share of an input's mask, and the opened value of the input minus that mask.
  struct Opening {
    Ring mask;
    Ring opened;
  };
  // The openings, by input number. The code that numbers a computation's inputs must clear them
  // afterwards.
  std::map<int, Opening>& openings() { return openings_; }

  // Starts one use of a protocol, and returns its masks. In a rehearsal it returns nothing.
  std::optional<Tensors> Begin(Order order);
  // Returns the corrections of the use that was begun last. They arrive later than the masks, so
  // ask for them after an opening.
  Tensors Corrections();

  // Combines every party's `shares`, which are Rings or Words, in one round. Their memory is
  // reused, so nothing else may hold them.
  Tensors Open(Tensors shares, kernels::Fold fold = kernels::Fold::kAdd) const;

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
  RangeCheck ranges_;
};

inline int FractionBits() { return Session::Current().settings().fraction_bits; }
inline RangeCheck& Ranges() { return Session::Current().ranges(); }

// Returns this party's share of public integers, which are given as a dense tensor or a Ring.
Ring Known(const Tensor& value);

// Re-randomises a share, which is a Ring or Words, so that the parties' shares reveal only their
// sum. It sends no message.
Ring Refreshed(const Ring& share);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_SESSION_H_
