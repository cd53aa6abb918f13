#ifndef TRIBUTARY_SITE_SITE_FOLDER_H_
#define TRIBUTARY_SITE_SITE_FOLDER_H_

#include <cstdint>
#include <deque>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/synchronization/mutex.h"
#include "base/database.h"
#include "base/folders.h"
#include "base/json_object.h"
#include "executors/local/local_executor.h"
#include "site/approvals.h"
#include "site/ledger.h"

namespace tributary {

// What a site remembers of one job. Thread-safe.
class JobRecord final : public ClientStore {
 public:
  // With an empty path, the record stays in memory.
  static absl::StatusOr<std::shared_ptr<JobRecord>> Open(const std::filesystem::path& path);

  // Refuses another program or other data than the first call gave.
  absl::Status Bind(const std::string& digest, const std::string& fingerprint);
  // Adds to the bytes that the job has released, unless they would pass `limit`. Returns
  // whether it has added them.
  absl::StatusOr<bool> Release(int64_t bytes, int64_t limit);

  // Records `survivors` for the stage, and returns false if other survivors were recorded before.
  absl::StatusOr<bool> Unmask(const Invocation& invocation, int64_t stage,
                              const std::string& survivors);

  absl::StatusOr<Value> Read(const Client& client, const ir::Type& type) override;
  absl::Status Write(std::span<const Client> clients, std::span<const Value> states,
                     const ir::Type& type, int64_t version) override;

 private:
  explicit JobRecord(Database database) : database_(std::move(database)) {}

  absl::Mutex mutex_;
  Database database_ ABSL_GUARDED_BY(mutex_);
};

// The folder where a site keeps its state: its approvals, its audit log, its ledger and a record of
// each job. Thread-safe.
class SiteFolder {
 public:
  // Without a path there is no audit log, and the records of a few recent jobs stay in memory.
  static absl::StatusOr<std::unique_ptr<SiteFolder>> Open(
      const std::optional<std::filesystem::path>& path);

  // Returns a site for its steward to try a program on. It keeps everything in memory, starts with
  // an empty ledger, and gives each line of its audit log to `audit`.
  static absl::StatusOr<std::unique_ptr<SiteFolder>> ForRehearsal(
      std::function<void(const JsonObject&)> audit);

  bool is_on_disk() const { return folder_.has_value(); }
  bool is_rehearsal() const { return rehearsal_audit_ != nullptr; }
  Approvals& approvals() const { return *approvals_; }

  // Requires IsUniqueId(job).
  absl::StatusOr<std::shared_ptr<JobRecord>> RecordOf(const std::string& job);

  // Null for a real site without a path.
  Ledger* ledger() const { return ledger_.get(); }

  bool has_audit_log() const { return is_on_disk() || is_rehearsal(); }
  // Adds a line to the audit log, if there is one. The line is on the disk when this returns.
  absl::Status Audit(const JsonObject& line);

 private:
  std::optional<ClaimedFolder> folder_;
  std::unique_ptr<Ledger> ledger_;
  std::unique_ptr<Approvals> approvals_;
  std::function<void(const JsonObject&)> rehearsal_audit_;
  absl::Mutex mutex_;
  // By job, the latest last.
  std::deque<std::pair<std::string, std::shared_ptr<JobRecord>>> recent_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tributary

#endif  // TRIBUTARY_SITE_SITE_FOLDER_H_
