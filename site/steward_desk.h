#ifndef TRIBUTARY_SITE_STEWARD_DESK_H_
#define TRIBUTARY_SITE_STEWARD_DESK_H_

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/error.h"
#include "compiler/program.h"
#include "site/approvals.h"
#include "site/ledger.h"

namespace tributary {

// What a worker leaves in its site's folder when it starts, for the steward's commands to read.
struct WorkerNote {
  absl::Status Write(const std::filesystem::path& folder) const;

  std::optional<std::filesystem::path> policy;
  std::vector<std::string> datasets;
};

// A site's folder as its steward uses it. A worker may be running on the same folder.
class StewardDesk {
 public:
  struct Account {
    std::string dataset;
    std::optional<Budget> budget;
    // The epsilon is for the budget's delta, or for the default one if there is no budget.
    double spent = 0;
  };

  // Refuses a folder that no site has used.
  static absl::StatusOr<StewardDesk> Open(const std::filesystem::path& folder);

  const std::filesystem::path& folder() const { return folder_; }
  // This is empty until a worker of this release has started on the folder.
  const std::optional<WorkerNote>& note() const { return note_; }
  Approvals& approvals() const { return *approvals_; }

  absl::StatusOr<Approvals::Request> Find(const std::string& job) const;
  // Verifies the stored program again, and checks that it has the offer's digest.
  absl::StatusOr<Program> ProgramOf(const JobOffer& offer) const;

  // Returns what `program` would release against the rule row_level of the worker's policy, if
  // anything. The other disclosure rules depend on the rows, so only a rehearsal can try them.
  absl::StatusOr<std::optional<Error>> FindRowLevelRelease(Program program) const;

  // Returns an account for each dataset that the site holds or has charged. The budgets are those
  // of `policy`, or else of the file that the worker was started with.
  absl::StatusOr<std::vector<Account>> Accounts(
      const std::optional<std::filesystem::path>& policy) const;

 private:
  explicit StewardDesk(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::filesystem::path folder_;
  std::optional<WorkerNote> note_;
  std::unique_ptr<Approvals> approvals_;
};

}  // namespace tributary

#endif  // TRIBUTARY_SITE_STEWARD_DESK_H_
