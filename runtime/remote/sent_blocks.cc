#include "runtime/remote/sent_blocks.h"

#include <utility>

namespace tributary {

uint64_t SentBlocks::IdOf(const Tensor& block, Lifetime lifetime) {
  const auto [found, is_new] = ids_.try_emplace(KeyOf(block), last_id_ + 1);
  if (is_new) entries_[++last_id_] = {block};
  Entry& entry = entries_[found->second];
  entry.calls = &calls_[entry_];
  if (entry.last_call != INT64_MAX)
    entry.last_call = lifetime == Lifetime::kJob ? INT64_MAX : *entry.calls;
  return found->second;
}

void SentBlocks::BeginCall(const Invocation& call) {
  // Each update of an asynchronous round is an invocation, so those numbers would count too fast.
  if (call.entry == entry_ && call.round <= round_) return;
  entry_ = call.entry;
  round_ = call.round;
  ++calls_[entry_];
  version_ += static_cast<int64_t>(absl::erase_if(entries_, [this](const auto& numbered) {
    const Entry& entry = numbered.second;
    // Two blocks that share their memory are never unique, so age counts too.
    if (!entry.block.IsUnique() && entry.last_call >= *entry.calls - 1) return false;
    ids_.erase(KeyOf(entry.block));
    return true;
  }));
}

std::vector<uint64_t> KeptBlocks::BeginCall(const Invocation& call) {
  sent_->BeginCall(call);
  std::vector<uint64_t> forgotten;
  if (std::exchange(version_, sent_->version()) == sent_->version()) return forgotten;
  for (const auto& [id, bytes] : bytes_) {
    if (!sent_->Has(id)) forgotten.push_back(id);
  }
  for (const uint64_t id : forgotten) room_ += bytes_.extract(id).mapped();
  return forgotten;
}

void KeptBlocks::Mark(std::span<Payload::Block> blocks, Lifetime lifetime) {
  for (Payload::Block& block : blocks) {
    const uint64_t id = sent_->IdOf(block.elements, lifetime);
    const int64_t bytes = std::ssize(block.elements.bytes());
    block.is_held = bytes_.contains(id);
    if (!block.is_held && bytes > room_) continue;
    block.id = id;
    if (bytes_.try_emplace(id, bytes).second) room_ -= bytes;
  }
}

}  // namespace tributary
