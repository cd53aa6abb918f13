#ifndef TRIBUTARY_TRANSPORT_INBOX_H_
#define TRIBUTARY_TRANSPORT_INBOX_H_

#include <cstdint>
#include <map>
#include <memory>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "proto/worker.pb.h"
#include "tensor/storage/memory_budget.h"
#include "transport/payload.h"

namespace tributary {

template <typename Message>
struct Envelope {
  Message message;
  Payload payload;
};

// What the receiver of a message lets its payload take.
struct Allowance {
  uint64_t bytes = 0;
  // Its blocks count against this. If it is null, none of them may be kept.
  std::shared_ptr<MemoryBudget> memory;
};

// The receiving half of a worker's stream, for v1::ToWorker or v1::FromWorker. It copies each chunk
// to its place in a tensor as it arrives. At a worker it also keeps the blocks that have ids, until
// they are forgotten or their job is closed. One thread at a time may use it.
template <typename Message>
class Inbox {
 public:
  using Allow = absl::FunctionRef<Allowance(const Message&)>;
  using Deliver = absl::FunctionRef<void(Envelope<Message>)>;

  // Delivers the envelopes that `batch` completes. `allow` is asked about each payload as it
  // starts. One that is not allowed, or is malformed, is delivered at once with a fault.
  void Add(Message batch, Allow allow, Deliver deliver);

 private:
  struct Unfinished {
    Envelope<Message> envelope;
    std::shared_ptr<MemoryBudget> memory;
    uint64_t rest_bytes = 0;
    size_t filled = 0;  // Of the last block.
  };

  void AddOne(Message message, Allow allow, Deliver deliver);
  // These throw an Error. Fill returns whether the payload is whole.
  static void Begin(Unfinished& next, const Allowance& allowance);
  bool Fill(Unfinished& next, absl::Cord chunk);

  // Both are by job.
  std::map<uint64_t, Unfinished> unfinished_;
  std::map<uint64_t, absl::flat_hash_map<uint64_t, Tensor>> kept_;
};

extern template class Inbox<v1::ToWorker>;
extern template class Inbox<v1::FromWorker>;

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_INBOX_H_
