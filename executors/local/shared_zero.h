#ifndef TRIBUTARY_EXECUTORS_LOCAL_SHARED_ZERO_H_
#define TRIBUTARY_EXECUTORS_LOCAL_SHARED_ZERO_H_

#include <memory>
#include <mutex>
#include <optional>

#include "absl/functional/function_ref.h"
#include "compiler/ir/expr.h"
#include "executors/value.h"

namespace tributary {

// The value that an aggregation starts from, if that has large arrays of zeros. These then take no
// memory, since they all read the system's one page of zeros. The first client's value is added to
// them in its own memory, which saves a copy of the model and a pass over it. Thread-safe.
class SharedZero {
 public:
  static bool IsLarge(const ir::Type& zero);
  // Returns null unless `zero` is large, and the same in every call.
  static std::unique_ptr<SharedZero> For(const ir::Expr& zero);

  // Returns what `compute` gives, but calls it only once if the value can be shared.
  Value Get(absl::FunctionRef<Value()> compute);

 private:
  std::once_flag once_;
  std::optional<Value> shared_;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_SHARED_ZERO_H_
