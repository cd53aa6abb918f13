#ifndef TRIBUTARY_TRANSPORT_CHUNKS_H_
#define TRIBUTARY_TRANSPORT_CHUNKS_H_

#include <algorithm>
#include <string>

#include "absl/strings/cord.h"

namespace tributary {

// A payload of any size crosses a gRPC stream in messages of about this size.
inline constexpr size_t kChunkBytes = 512 << 10;

// Moves the next chunk of `payload` to `chunk`.
inline void TakeChunk(absl::Cord& payload, std::string* chunk) {
  const size_t bytes = std::min(payload.size(), kChunkBytes);
  absl::CopyCordToString(payload.Subcord(0, bytes), chunk);
  payload.RemovePrefix(bytes);
}

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_CHUNKS_H_
