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

  // The total for the `clients` whose subrounds gave `partial`. It looks only at those parts of the
  // partial whose types leave their sizes open.
  int64_t Of(const Value& partial, int64_t clients) const;
  // The size of the partial itself.
  int64_t OfPartial(const Value& partial) const { return bytes_ ? *bytes_ : BytesOf(partial); }

 private:
  // The leaves of the partial that come from one aggregation.
  struct Part {
    size_t leaves;
    // The size of a client's value, if its type tells.
    std::optional<int64_t> value_bytes;
    // The same for the accumulator.
    std::optional<int64_t> bytes;
    // Whether it sets the clients' values side by side, rather than combining them.
    bool is_collected;
  };

  std::optional<int64_t> bytes_;
  std::vector<Part> parts_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SCHEDULE_CLIENT_BYTES_H_
