#include "transport/inbox.h"

#include <algorithm>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include "base/error.h"
#include "tensor/storage/block_cache.h"

namespace tributary {
namespace {

template <typename Message>
constexpr bool kIsAtWorker = std::is_same_v<Message, v1::ToWorker>;

[[noreturn]] void Malformed(const char* fault) { throw Error("malformed", "a payload ", fault); }

TensorSpec SpecOf(const v1::PayloadBlock& block) {
  const std::optional<DType> dtype = DTypeStoredAs(block.dtype());
  if (!dtype || dtype == DType::kString) Malformed("has a block of no known type");
  TensorSpec spec{*dtype, {static_cast<int64_t>(block.elements() & INT64_MAX)}};
  CheckValid(spec);
  if (spec.size() * Width(spec.dtype) < kLeastBlockBytes) Malformed("has too small a block");
  return spec;
}

}  // namespace

template <typename Message>
void Inbox<Message>::Add(Message batch, Allow allow, Deliver deliver) {
  const WithoutBlockCache uncached;
  auto following = std::move(*batch.mutable_following());
  batch.clear_following();
  AddOne(std::move(batch), allow, deliver);
  for (Message& message : following) AddOne(std::move(message), allow, deliver);
}

template <typename Message>
void Inbox<Message>::AddOne(Message message, Allow allow, Deliver deliver) {
  const uint64_t job = message.job();
  if constexpr (kIsAtWorker<Message>) {
    if (message.has_close_job()) kept_.erase(job);
    if (const auto kept = kept_.find(job); kept != kept_.end()) {
      for (const uint64_t id : message.forget().ids()) kept->second.erase(id);
    }
    if (message.has_forget()) return;
  }
  absl::Cord chunk = message.chunk();
  message.clear_chunk();
  const bool is_first = message.kind_case() != Message::KIND_NOT_SET;
  if (is_first) unfinished_[job] = {{std::move(message)}};
  const auto found = unfinished_.find(job);
  if (found == unfinished_.end()) return;
  Unfinished& next = found->second;
  try {
    if (is_first) {
      const Message& first = next.envelope.message;
      Begin(next, first.payload_bytes() > 0 ? allow(first) : Allowance());
    }
    if (!Fill(next, std::move(chunk))) return;
  } catch (const std::exception&) {
    next.envelope.payload = {.fault = std::current_exception()};
  }
  deliver(std::move(unfinished_.extract(found).mapped().envelope));
}

template <typename Message>
void Inbox<Message>::Begin(Unfinished& next, const Allowance& allowance) {
  next.memory = allowance.memory;
  next.rest_bytes = next.envelope.message.payload_bytes();
  if (next.rest_bytes > allowance.bytes) {
    if (next.memory) next.memory->CheckFits(static_cast<int64_t>(next.rest_bytes & INT64_MAX));
    Malformed("is larger than it may be");
  }
  for (const v1::PayloadBlock& block : next.envelope.message.blocks()) {
    const TensorSpec spec = SpecOf(block);
    const uint64_t bytes = spec.size() * Width(spec.dtype);
    if (bytes > next.rest_bytes) Malformed("is smaller than its blocks");
    if (block.id() != 0 && !(kIsAtWorker<Message> && next.memory))
      Malformed("has a block that may not be kept");
    next.rest_bytes -= bytes;
  }
}

template <typename Message>
bool Inbox<Message>::Fill(Unfinished& next, absl::Cord chunk) {
  const Message& message = next.envelope.message;
  Payload& payload = next.envelope.payload;
  const MemoryBudget::Scope memory(next.memory);
  while (next.filled > 0 || std::ssize(payload.blocks) < message.blocks_size()) {
    const auto index = static_cast<int>(payload.blocks.size()) - (next.filled > 0 ? 1 : 0);
    const v1::PayloadBlock& block = message.blocks(index);
    if (block.is_held()) {
      const auto kept = kept_.find(message.job());
      if (kept == kept_.end() || !kept->second.contains(block.id()))
        Malformed("names a block that is not here");
      payload.blocks.push_back({kept->second.at(block.id())});
      continue;
    }
    if (chunk.empty()) return false;
    if (next.filled == 0) payload.blocks.push_back({Tensor::Allocate(SpecOf(block))});
    Tensor& tensor = payload.blocks.back().elements;
    const size_t count = std::min(chunk.size(), tensor.bytes().size() - next.filled);
    char* to = tensor.mutable_data<char>() + next.filled;
    const absl::Cord part = chunk.Subcord(0, count);
    for (const std::string_view bytes : part.Chunks()) to = std::ranges::copy(bytes, to).out;
    chunk.RemovePrefix(count);
    next.filled = (next.filled + count) % tensor.bytes().size();
    if (next.filled == 0 && block.id() != 0) kept_[message.job()][block.id()] = tensor;
  }
  payload.rest.Append(std::move(chunk));
  return payload.rest.size() >= next.rest_bytes;
}

template class Inbox<v1::ToWorker>;
template class Inbox<v1::FromWorker>;

}  // namespace tributary
