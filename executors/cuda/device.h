#ifndef TRIBUTARY_EXECUTORS_CUDA_DEVICE_H_
#define TRIBUTARY_EXECUTORS_CUDA_DEVICE_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tributary {

namespace cuda {
class Card;
}  // namespace cuda

// The options `device` and `lanes`, which docs/gpu.md describes.
struct DeviceOptions {
  // "cpu", "cuda" or "cuda:N", in any letter case.
  std::string device = "cpu";
  std::optional<int> lanes;
};

// Where a process runs its clients' code.
struct Device {
  // Opens the card that the options name, if any. On the first use of a card, a driver and this
  // release, it checks the card against the CPU. Every failure is a refusal.
  static absl::StatusOr<Device> Open(const DeviceOptions& options);

  // Returns the options of the worker with this number, counted from zero, in a pool on this
  // machine. With "cuda" the workers take the cards in turn. It opens no card.
  static absl::StatusOr<DeviceOptions> ForWorker(const DeviceOptions& options, int worker);

  // It is empty for the CPU. Workers of one kind compute the same bits.
  std::string kind() const;

  cuda::Card* card = nullptr;  // Null for the CPU.
  int most_lanes = 0;
};

// A card works on all of a round's subrounds at once, so the dispatcher counts it as this many
// threads.
inline constexpr int kThreadsOfCard = 64;

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_CUDA_DEVICE_H_
