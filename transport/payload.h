#ifndef TRIBUTARY_TRANSPORT_PAYLOAD_H_
#define TRIBUTARY_TRANSPORT_PAYLOAD_H_

#include <cstdint>
#include <exception>
#include <vector>

#include "absl/strings/cord.h"
#include "executors/value.h"

// Values as bytes, in the format that proto/worker.proto describes.
namespace tributary {

inline constexpr size_t kLeastBlockBytes = 4096;

// What a message of a worker's stream carries. Large tensors stay tensors, so that neither end has
// a second copy of them.
struct Payload {
  struct Block {
    Tensor elements;
    // These two are as in PayloadBlock of proto/worker.proto.
    uint64_t id = 0;
    bool is_held = false;
  };

  // With all of the blocks.
  int64_t size() const;
  // Returns the blocks that are not held, and then the rest. It shares their memory.
  absl::Cord Join() const;

  absl::Cord rest;
  std::vector<Block> blocks;
  // Why it could not be received, if it could not.
  std::exception_ptr fault;
};

void AppendValue(const Value& value, const ir::Type& type, Payload& payload);
// This makes no blocks. Large tensors are shared with `bytes`, not copied into it.
void AppendValue(const Value& value, const ir::Type& type, absl::Cord& bytes);

// Reads a payload that it does not trust. Whatever it returns has the type asked for, and it takes
// memory only for bytes that are there. Throws an Error otherwise.
class PayloadReader {
 public:
  // Throws the payload's fault, if it has one.
  explicit PayloadReader(Payload payload);
  explicit PayloadReader(absl::Cord bytes) : payload_{std::move(bytes)} {}

  Value Read(const ir::Type& type);
  std::vector<Value> ReadEach(const ir::Type& type, size_t count);
  void ExpectEnd() const;

 private:
  void Copy(void* to, size_t bytes);
  int64_t ReadSize();
  Tensor ReadTensor(TensorSpec spec);
  Tensor ReadElements(TensorSpec spec);

  Payload payload_;
  bool has_blocks_ = false;
  size_t next_block_ = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_PAYLOAD_H_
