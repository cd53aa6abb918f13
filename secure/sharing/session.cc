#include "secure/sharing/session.h"

#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/error.h"
#include "tensor/functions.h"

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
      supply_(channel) {}

Session::Session(int parties, int fraction_bits, std::function<void(Order)> listener)
    : parties_(parties),
      settings_{fraction_bits},
      listener_(std::move(listener)),
      outer_(std::exchange(current, this)) {}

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
  if (channel().self() != channel().parties() - 1) return computation();
  Forecast forecast;
  const std::jthread ahead([&] {
    const Session session(parties_, settings_.fraction_bits, [&](Order order) {
      if (!forecast.Add(std::move(order))) throw Error("cancelled", "the computation has ended");
    });
    // The computation will meet the same failure.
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

Tensors Session::Open(Tensors shares, Sharing sharing) const {
  Channel& peers = channel();
  for (int party = 0; party < peers.parties(); ++party) {
    if (party == peers.self()) continue;
    for (const Ring& share : shares) peers.Write(party, share.bytes());
    peers.Flush(party);
  }
  const auto fold = sharing == Sharing::kSum ? kernels::Fold::kAdd : kernels::Fold::kXor;
  for (int party = 0; party < peers.parties(); ++party) {
    if (party == peers.self()) continue;
    for (Ring& share : shares) ReceiveInto(peers, party, fold, share);
  }
  return shares;
}

Ring Known(const Ring& value) {
  return Session::Current().is_first() ? Strong(value) : ZerosLike(value);
}

void ReceiveInto(Channel& channel, int member, kernels::Fold fold, Ring& total) {
  for (int64_t done = 0; done < total.size();) {
    const std::string_view bytes =
        channel.ReadSome(member, (total.size() - done) * sizeof(int64_t));
    const auto words = static_cast<int64_t>(bytes.size() / sizeof(int64_t));
    if (words == 0) throw Error("secret-channel", "a message ends in the middle of a number");
    kernels::FoldInto(fold, total.mutable_data<int64_t>() + done, bytes.data(), words);
    done += words;
  }
}

}  // namespace tributary::secret
