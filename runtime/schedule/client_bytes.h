#ifndef TRIBUTARY_RUNTIME_SCHEDULE_CLIENT_BYTES_H_
#define TRIBUTARY_RUNTIME_SCHEDULE_CLIENT_BYTES_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/mergeable/entry.h"
#include "executors/value.h"

namespace tributary {

// Works out what the clients of a stage would send if each were on its own. A subround sends only
// their accumulator, which may be one sum for all of them, or have wider numbers than they give it.
class ClientBytes {
 public:
  explicit ClientBytes(const ir::Stage& stage);

  // The total for the `clients` whose subround gave `partial`.
  int64_t Of(const Value& partial, int64_t clients) const;

 private:
  // The leaves of the partial that come from one aggregation.
  struct Part {
    size_t leaves;
    // The size of a client's value, if its type tells.
    std::optional<int64_t> value_bytes;
    // Whether it sets the clients' values side by side, rather than combining them.
    bool is_collected;
  };

  std::vector<Part> parts_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_CLIENT_BYTES_H_
