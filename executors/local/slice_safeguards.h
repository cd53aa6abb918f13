#ifndef TRIBUTARY_EXECUTORS_LOCAL_SLICE_SAFEGUARDS_H_
#define TRIBUTARY_EXECUTORS_LOCAL_SLICE_SAFEGUARDS_H_

#include <map>
#include <memory>

#include "absl/synchronization/mutex.h"
#include "executors/executor.h"
#include "executors/local/named_rows.h"
#include "executors/local/safeguards.h"
#include "executors/local/stage_rules.h"
#include "secure/aggregation/member.h"

namespace tributary {

// The safeguards of one subround's clients. Thread-safe.
class SliceSafeguards {
 public:
  // `member` is null unless the stage's secure sums have begun, and `cells` may be null. The rest
  // must outlive it.
  SliceSafeguards(const JobSetup& setup, const ExecutableStage& stage, const SiteRules& rules,
                  const std::map<int, NamedRows>& datasets,
                  std::shared_ptr<secure_sum::Member> member, CellCheck* cells);

  const Safeguards& safeguards() const { return safeguards_; }
  // The privacy cost so far. No two clients share a unit, so their costs compose in parallel.
  privacy::Composition spent() const;

 private:
  Safeguards safeguards_;
  mutable absl::Mutex mutex_;
  std::map<int64_t, privacy::Composition> spent_ ABSL_GUARDED_BY(mutex_);  // By place.
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_SLICE_SAFEGUARDS_H_
