#ifndef TRIBUTARY_EXECUTORS_FUTURE_H_
#define TRIBUTARY_EXECUTORS_FUTURE_H_

#include <memory>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tributary {

// A request that an executor has been given, whatever the type of its reply. The executor holds the
// reply until it is asked for.
class AnyFuture {
 public:
  virtual ~AnyFuture() = default;

  // Says that Await comes soon, so the reply may travel. It may be called more than once.
  virtual void Prefetch() {}
  // Whether the reply exists, here or still at a worker that has not been lost.
  virtual bool IsComputed() const = 0;
  // Waits up to `limit` for the reply, and must not be called again once it has given a status.
  // That is kUnavailable if the executor is lost, or has sent something that was not asked for.
  virtual std::optional<absl::Status> Await(absl::Duration limit) = 0;

  // How far a request for a range of subrounds has come.
  struct Progress {
    int finished = 0;
    // The executor has left this many of the last subrounds to others. Its reply lacks them.
    int given_up = 0;
  };
  virtual Progress progress() const { return {}; }
  // Asks the executor to give up some subrounds that it has not started. It may decline.
  virtual void AskToShorten() {}
};

template <typename Reply>
class Future : public AnyFuture {
 public:
  std::optional<absl::Status> Await(absl::Duration limit) final {
    std::optional<absl::StatusOr<Reply>> received = Receive(limit);
    if (!received) return std::nullopt;
    if (!received->ok()) return received->status();
    reply_ = **std::move(received);
    return absl::OkStatus();
  }

  // Requires that Await has given OK.
  Reply Take() { return std::move(reply_); }

 private:
  virtual std::optional<absl::StatusOr<Reply>> Receive(absl::Duration limit) = 0;

  Reply reply_;
};

template <typename Reply>
using FuturePtr = std::unique_ptr<Future<Reply>>;

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_FUTURE_H_
