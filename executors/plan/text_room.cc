#include "executors/plan/text_room.h"

#include <algorithm>

#include "tensor/storage/memory_budget.h"

namespace tributary::plan {

std::span<const std::string> StringsAt(const void* address, const TensorSpec& spec) {
  if (spec.dtype != DType::kString) return {};
  return {static_cast<const std::string*>(address), static_cast<size_t>(spec.size())};
}

void RequireRoomForText(std::span<const std::span<const std::string>> operands, int64_t count) {
  double bytes = 0;
  double given = 0;
  for (const std::span<const std::string> texts : operands) {
    for (const std::string& text : texts) bytes += static_cast<double>(text.size());
    given += static_cast<double>(texts.size());
  }
  const double expected = bytes / std::max(given, 1.0) * static_cast<double>(count);
  const MemoryBudget::Charge room(static_cast<int64_t>(std::min(expected, 0x1p62)));
}

}  // namespace tributary::plan
