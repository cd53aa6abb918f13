#include "executors/local/slice_safeguards.h"

#include <utility>
#include <vector>

#include "executors/local/cell_check.h"
#include "secure/aggregation/circle.h"

namespace tributary {
namespace {

const Units* FindUnits(const std::vector<int>& summed, const std::map<int, NamedRows>& datasets,
                       const Client& client, int64_t rows) {
  for (const int index : summed) {
    const auto dataset = datasets.find(index);
    const Units* const units =
        dataset == datasets.end() ? nullptr : dataset->second.UnitsOf(client.name);
    if (units == nullptr) continue;
    if (summed.size() == 1 && std::ssize(units->rows) == rows) return units;
    throw Error("privacy", "where a dataset has a 'unit', a stage's private sums must all be over ",
                "the rows of that one dataset");
  }
  return nullptr;
}

}  // namespace

SliceSafeguards::SliceSafeguards(const JobSetup& setup, const ExecutableStage& stage,
                                 const SiteRules& rules, const std::map<int, NamedRows>& datasets,
                                 std::shared_ptr<secure_sum::Member> member, CellCheck* cells) {
  safeguards_.cells = cells;
  safeguards_.mask = [member = std::move(member), is_quick = setup.context.quick_secure](
                         const Client& client, int64_t sum, const Safeguards::Words& words) {
    if (member != nullptr) return member->Mask({client.place, client.name}, sum, words);
    if (!is_quick) throw Error(secure_sum::kCode, "the server has not set up the secure sum");
  };
  safeguards_.charge_rows = [this, &rules, cells](const Client& client,
                                                  const privacy::Mechanism& step) {
    if (cells != nullptr) cells->AddSample(client, step);
    if (rules.charge) rules.charge(client, step);
    const absl::MutexLock lock(mutex_);
    ++spent_[client.place][step];
  };
  safeguards_.units = [&datasets, &summed = stage.summed_datasets](const Client& client,
                                                                   int64_t rows) {
    return FindUnits(summed, datasets, client, rows);
  };
  safeguards_.excuse = rules.excuse;
  safeguards_.hides_sample = rules.hides_sample;
  safeguards_.before_revealing = rules.before_revealing;
}

privacy::Composition SliceSafeguards::spent() const {
  const absl::MutexLock lock(mutex_);
  privacy::Composition all;
  for (const auto& [place, steps] : spent_) privacy::AddInParallel(all, steps);
  return all;
}

}  // namespace tributary
