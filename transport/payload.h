#ifndef TRIBUTARY_TRANSPORT_PAYLOAD_H_
#define TRIBUTARY_TRANSPORT_PAYLOAD_H_

#include <cstdint>

#include "absl/strings/cord.h"
#include "executors/value.h"

// Values as bytes, in the format that proto/worker.proto describes.
namespace tributary {

// Large tensors are shared with the payload, not copied into it.
void AppendValue(const Value& value, const ir::Type& type, absl::Cord& payload);

// Reads a payload that it does not trust. Whatever it returns has the type asked for, and it takes
// memory only for bytes that are there. Throws an Error otherwise.
class PayloadReader {
 public:
  explicit PayloadReader(absl::Cord payload) : rest_(std::move(payload)) {}

  Value Read(const ir::Type& type);
  std::vector<Value> ReadEach(const ir::Type& type, size_t count);
  void ExpectEnd() const;

 private:
  void Copy(void* to, size_t bytes);
  int64_t ReadSize();
  Tensor ReadTensor(TensorSpec spec);

  absl::Cord rest_;
};

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_PAYLOAD_H_
