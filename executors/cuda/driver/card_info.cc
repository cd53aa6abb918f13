#include "executors/cuda/driver/card_info.h"

#include <array>

#include "base/error.h"
#include "base/status_macros.h"
#include "executors/cuda/driver/libraries.h"

namespace tributary::cuda {
namespace {

CardInfo Describe(const Libraries& api, int index) {
  constexpr const char* kAction = "describe itself";
  CUdevice device = 0;
  api.Check(api.cuDeviceGet(&device, index), kAction);
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    api.Check(api.cuDeviceGetAttribute(&value, which, device), kAction);
    return value;
  };
  std::array<char, 256> name{};
  api.Check(api.cuDeviceGetName(name.data(), name.size(), device), kAction);
  size_t memory = 0;
  api.Check(api.cuDeviceTotalMem(&memory, device), kAction);
  const int architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                           attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  return {
      name.data(), architecture, static_cast<int64_t>(memory),
      absl::StrCat(name.data(), " (sm_", architecture, ", ",
                   attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), " multiprocessors, NVRTC ",
                   api.nvrtc_version, ", cuBLAS ", api.cublas_version, ")"),
      api.driver_version};
}

}  // namespace

absl::StatusOr<std::vector<CardInfo>> ListCards() {
  TRIB_ASSIGN_OR_RETURN(const Libraries* const api, Libraries::Get());
  return Catch(kRefused, [api] {
    int count = 0;
    api->Check(api->cuDeviceGetCount(&count), "be counted");
    if (count == 0) throw Error("device", "NVIDIA's driver has no card to offer");
    std::vector<CardInfo> cards;
    cards.reserve(count);
    for (int index = 0; index < count; ++index) cards.push_back(Describe(*api, index));
    return cards;
  });
}

}  // namespace tributary::cuda
