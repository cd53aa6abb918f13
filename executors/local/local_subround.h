#ifndef TRIBUTARY_EXECUTORS_LOCAL_LOCAL_SUBROUND_H_
#define TRIBUTARY_EXECUTORS_LOCAL_LOCAL_SUBROUND_H_

#include <memory>

#include "executors/executor.h"
#include "executors/pending.h"

namespace tributary {

// A subround whose result a thread of this process sets.
class LocalSubround final : public Subround {
 public:
  bool IsComputed() const override { return result->status().has_value(); }
  std::optional<absl::StatusOr<SubroundResult>> Take(absl::Duration limit) override {
    return result->Take(limit);
  }

  const std::shared_ptr<Pending<SubroundResult>> result =
      std::make_shared<Pending<SubroundResult>>();
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_LOCAL_SUBROUND_H_
