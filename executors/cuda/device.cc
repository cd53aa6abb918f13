#include "executors/cuda/device.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/files.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "base/version.h"
#include "executors/cuda/driver/card.h"
#include "executors/cuda/lanes.h"
#include "executors/cuda/self_check.h"

namespace tributary {
namespace {

struct Choice {
  bool is_card;
  std::optional<int> index;
};

absl::StatusOr<Choice> Parse(const DeviceOptions& options) {
  const std::string name = absl::AsciiStrToLower(absl::StripAsciiWhitespace(options.device));
  Choice choice{name != "cpu"};
  std::string_view number = name;
  if (int index = 0; absl::ConsumePrefix(&number, "cuda:") &&
                     std::ranges::all_of(number, absl::ascii_isdigit) &&
                     absl::SimpleAtoi(number, &index)) {
    choice.index = index;
  } else if (choice.is_card && name != "cuda") {
    return Refused(Option("device"), " must be cpu, cuda or cuda:N, not '", options.device, "'");
  }
  if (options.lanes && !choice.is_card) {
    return Refused(Option("lanes"), " can have no effect without ", Option("device", "cuda"),
                   "; leave it out");
  }
  if (options.lanes && (*options.lanes < 1 || *options.lanes > cuda::kMaxLanes))
    return Refused(Option("lanes"), " must be from 1 to ", cuda::kMaxLanes);
  return choice;
}

// A file among the compiled kernels says that the card has passed.
absl::Status CheckOnFirstUse(cuda::Card& card) {
  const cuda::CardInfo& info = card.info();
  const std::string identity = absl::StrCat(kVersion, "\n", info.kind, "\nCUDA ", info.driver, "\n",
                                            ReadFile("/proc/driver/nvidia/version").value_or(""));
  TRIB_ASSIGN_OR_RETURN(const std::filesystem::path mark, Catch(kRefused, [&] {
                          return cuda::Card::Hold(card).kernels().PathOf(identity);
                        }));
  if (FileExists(mark)) return absl::OkStatus();
  for (const cuda::KernelCheck& check : cuda::KernelChecks()) {
    const absl::Status status = check.is_quick ? check.Run(card) : absl::OkStatus();
    if (status.ok()) continue;
    return Refused("the ", info.name, " is not used, since it failed its first check (", check.name,
                   "): ", status.message(),
                   "\nhelp: trib devices checks every kernel if it is given ", Option("check"),
                   ". Use ", Option("device", "cpu"), " meanwhile");
  }
  if (!mark.empty()) WriteFile(mark, absl::Cord(identity)).IgnoreError();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Device> Device::Open(const DeviceOptions& options) {
  TRIB_ASSIGN_OR_RETURN(const Choice choice, Parse(options));
  if (!choice.is_card) return Device();
  TRIB_ASSIGN_OR_RETURN(cuda::Card* const card, cuda::Card::Open(choice.index.value_or(0)));
  TRIB_RETURN_IF_ERROR(CheckOnFirstUse(*card));
  return Device{card, options.lanes.value_or(cuda::kMaxLanes)};
}

absl::StatusOr<DeviceOptions> Device::ForWorker(const DeviceOptions& options, int worker) {
  TRIB_ASSIGN_OR_RETURN(const Choice choice, Parse(options));
  if (!choice.is_card) return DeviceOptions();
  TRIB_ASSIGN_OR_RETURN(const std::vector<cuda::CardInfo> cards, cuda::ListCards());
  const int index = choice.index.value_or(worker % std::ssize(cards));
  TRIB_RETURN_IF_ERROR(cuda::FindCard(index).status());
  return DeviceOptions{absl::StrCat("cuda:", index), options.lanes};
}

std::string Device::kind() const { return card != nullptr ? card->info().kind : ""; }

}  // namespace tributary
