#ifndef TRIBUTARY_SITE_LEDGER_H_
#define TRIBUTARY_SITE_LEDGER_H_

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/database.h"
#include "secure/privacy/accountant.h"

namespace tributary {

// What may be spent of a dataset's privacy, by all jobs together.
struct Budget {
  double epsilon;
  double delta = privacy::kDefaultDelta;
};

// A site's account of what has been spent, by dataset. Nothing is ever taken off it. Thread-safe.
class Ledger {
 public:
  struct Payer {
    std::string job;
    std::string analyst;
  };

  static constexpr const char* kFile = "ledger.sqlite";

  // Refuses a file that is damaged. With an empty path, the ledger stays in memory.
  static absl::StatusOr<std::unique_ptr<Ledger>> Open(const std::filesystem::path& path);

  // Counts one step, unless that would pass `budget`. Returns whether it has counted it.
  bool Charge(const std::string& dataset, const Budget& budget, const Payer& payer,
              const privacy::Mechanism& step);
  // Puts every charge so far on the disk. What they paid for may leave only after this.
  absl::Status Save();

  double Spent(const std::string& dataset, double delta);
  // The datasets that it has an account for.
  std::set<std::string> Datasets();

 private:
  explicit Ledger(Database database) : database_(std::move(database)) {}

  absl::Mutex mutex_;
  Database database_ ABSL_GUARDED_BY(mutex_);
  privacy::RenyiAccountant accountant_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, privacy::RenyiCurve> spent_ ABSL_GUARDED_BY(mutex_);
  // The charges that are not on the disk yet, by dataset, job and analyst.
  std::map<std::tuple<std::string, std::string, std::string>, privacy::Composition> unsaved_
      ABSL_GUARDED_BY(mutex_);
};

}  // namespace tributary

#endif  // TRIBUTARY_SITE_LEDGER_H_
