#ifndef TRIBUTARY_RUNTIME_REMOTE_SENT_BLOCKS_H_
#define TRIBUTARY_RUNTIME_REMOTE_SENT_BLOCKS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "executors/context.h"
#include "transport/payload.h"

// The server's record of the blocks that a job's workers keep, so that it sends none twice. A block
// is known by its address, which costs nothing and is safe while a handle keeps the elements from
// changing. Only the job's thread may use these classes.
namespace tributary {

// How long the server's own code may go on using a tensor that it sends.
enum class Lifetime : uint8_t {
  kCall,  // It is, or comes from, a state that will be replaced.
  kJob,   // It came with the job.
};

// Numbers the blocks that a job sends to any worker.
class SentBlocks {
 public:
  uint64_t IdOf(const Tensor& block, Lifetime lifetime);
  bool Has(uint64_t id) const { return entries_.contains(id); }

  // Lets go of the blocks that will not be sent again. It does nothing for a call that has begun.
  void BeginCall(const Invocation& call);
  // It changes whenever a block is let go.
  int64_t version() const { return version_; }

 private:
  using Key = std::tuple<const void*, DType, int64_t>;
  struct Entry {
    Tensor block;
    // The count of the calls of the entry point that sent it last, and what that was then. A block
    // of Lifetime::kJob has INT64_MAX.
    const int64_t* calls = nullptr;
    int64_t last_call = 0;
  };

  static Key KeyOf(const Tensor& block) { return {block.data(), block.dtype(), block.size()}; }

  absl::flat_hash_map<Key, uint64_t> ids_;
  absl::flat_hash_map<uint64_t, Entry> entries_;
  uint64_t last_id_ = 0;
  std::string entry_;  // These two are of the latest call.
  int64_t round_ = 0;
  std::map<std::string, int64_t> calls_;  // By entry point.
  int64_t version_ = 0;
};

// The blocks that one worker keeps.
class KeptBlocks {
 public:
  explicit KeptBlocks(std::shared_ptr<SentBlocks> sent) : sent_(std::move(sent)) {}

  void set_capacity(int64_t bytes) { room_ = bytes; }

  // Returns the ids that the worker should now forget.
  std::vector<uint64_t> BeginCall(const Invocation& call);
  // Marks the blocks that the worker has, and gives ids to those for which it has room. The caller
  // must send them.
  void Mark(std::span<Payload::Block> blocks, Lifetime lifetime);

 private:
  const std::shared_ptr<SentBlocks> sent_;
  absl::flat_hash_map<uint64_t, int64_t> bytes_;  // By id.
  int64_t room_ = 0;
  int64_t version_ = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_REMOTE_SENT_BLOCKS_H_
