#ifndef TRIBUTARY_EXECUTORS_CUDA_DRIVER_CARD_INFO_H_
#define TRIBUTARY_EXECUTORS_CUDA_DRIVER_CARD_INFO_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tributary::cuda {

struct CardInfo {
  std::string name;
  int architecture = 0;  // Such as 90, for sm_90.
  int64_t memory = 0;
  // All that the bits of a result depend on: the model of the card, and the libraries' versions.
  std::string kind;
  // The newest CUDA that the driver supports.
  std::string driver;
};

// Returns at least one card, or a refusal that says why there is none. It takes no memory on them.
absl::StatusOr<std::vector<CardInfo>> ListCards();

}  // namespace tributary::cuda

#endif  // TRIBUTARY_EXECUTORS_CUDA_DRIVER_CARD_INFO_H_
