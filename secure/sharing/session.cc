#include "secure/sharing/session.h"

#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/error.h"
#include "base/random.h"
#include "secure/sharing/ring/wide.h"
#include "tensor/core_functions.h"

namespace tributary::secret {
namespace {

constinit thread_local Session* current = nullptr;

Settings Checked(Settings settings) {
  CheckFractionBits(settings.fraction_bits);
  return settings;
}

}  // namespace

Session::Session(Channel& channel, Settings settings)
    : channel_(&channel),
      parties_(channel.parties()),
      settings_(Checked(settings)),
      outer_(std::exchange(current, this)),
      supply_(channel),
      ranges_(FoldKey(0, channel.id())) {}

Session::Session(int parties, int fraction_bits, std::function<void(Order)> listener)
    : parties_(parties),
      settings_{fraction_bits},
      listener_(std::move(listener)),
      outer_(std::exchange(current, this)),
      ranges_(0) {}

Session::~Session() { current = outer_; }

Session& Session::Current() {
  if (current != nullptr) return *current;
  throw Error("secret", "this thread is no party to a secret computation")
      .Help("use secret tensors inside secret::Simulate, or while a secret::Session exists");
}

Channel& Session::channel() const {
  if (channel_ == nullptr) throw Error("secret", "a rehearsal cannot share or reveal");
  return *channel_;
}

void Session::RunRehearsed(absl::FunctionRef<void()> rehearsal,
                           absl::FunctionRef<void()> computation) {
  // The rehearsal starts with nothing left to check, and so must the computation.
  ranges_.Flush();
  // Checking numerics runs protocols of its own, which a rehearsal would not foresee.
  if (channel().self() != channel().parties() - 1 || settings_.check_numerics) return computation();
  Forecast forecast;
  const std::jthread ahead([&] {
    const Session session(parties_, settings_.fraction_bits, [&](Order order) {
      if (!forecast.Add(std::move(order))) throw Error("cancelled", "the computation has ended");
    });
    // A failure here is ignored, because the computation will meet the same one.
    Catch(kFailed, rehearsal).IgnoreError();
    forecast.Close();
  });
  supply_->Follow(&forecast);
  const absl::Cleanup end = [&] {
    supply_->Follow(nullptr);
    forecast.Close();
  };
  computation();
}

std::optional<Tensors> Session::Begin(Order order) {
  needs_ = order.needs();
  cost_ += needs_.cost();
  if (supply_) return supply_->Masks(order, needs_);
  listener_(std::move(order));
  return std::nullopt;
}

Tensors Session::Corrections() { return supply_->Corrections(needs_); }

Tensors Session::Open(Tensors shares, kernels::Fold fold) const {
  Channel& peers = channel();
  for (int party = 0; party < peers.parties(); ++party) {
    if (party == peers.self()) continue;
    for (const Ring& share : shares) Send(peers, party, share);
    peers.Flush(party);
  }
  for (int party = 0; party < peers.parties(); ++party) {
    if (party == peers.self()) continue;
    for (Ring& share : shares) ReceiveInto(peers, party, fold, share);
  }
  return shares;
}

Ring Known(const Tensor& value) {
  if (Session::Current().is_first()) return Widen(value);
  return Generate(value.dims(), [](int64_t) { return 0; });
}

// Each pair of parties adds and subtracts the same numbers.
Ring Refreshed(const Ring& share) {
  if (Session::Current().is_rehearsal()) return Phantom(share.dims());
  Channel& channel = Session::Current().channel();
  Ring fresh = share + 0;
  for (int party = 0; party < channel.parties(); ++party) {
    if (party == channel.self()) continue;
    DrawInto(channel.RandomnessWith(party),
             party < channel.self() ? kernels::Fold::kAdd : kernels::Fold::kSubtract, fresh);
  }
  return fresh;
}

}  // namespace tributary::secret
