#ifndef TRIBUTARY_RUNTIME_SERVER_JOB_STORE_H_
#define TRIBUTARY_RUNTIME_SERVER_JOB_STORE_H_

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "base/database.h"
#include "base/folders.h"
#include "runtime/server/job_encoding.h"

namespace tributary {

// A submission as one file.
struct RequestFile {
  static RequestFile Of(const Submission& submission);

  absl::Cord bytes;
  std::string sha256;
};

// What came of a request, for answering it again.
struct Receipt {
  std::string job;
  int64_t after;
  std::string sha256;  // Of its RequestFile.
};

// A server's state folder, as docs/formats.md describes it. What a method has
// written is on the disk when it returns OK. Thread-safe.
class JobStore {
 public:
  // Refuses a folder that is damaged, or that another server is using.
  static absl::StatusOr<std::unique_ptr<JobStore>> Open(const std::filesystem::path& path);

  // The oldest first.
  absl::StatusOr<std::vector<v1::JobInfo>> Jobs();
  std::filesystem::path FolderOf(const std::string& job) const;
  // The folder of the cache of assets, and that in which a job keeps its own until it ends.
  std::filesystem::path AssetFolder() const { return folder_.path() / Asset::kFolder; }
  std::filesystem::path AssetFolderOf(const std::string& job) const {
    return FolderOf(job) / Asset::kFolder;
  }

  // Adds a job, or gives one the request that resumes it. `certificate` is the serial number of the
  // caller's.
  absl::Status Put(const v1::JobInfo& job, const RequestFile& request, const std::string& caller,
                   const std::string& certificate, const std::string& request_id, int64_t after);
  absl::StatusOr<std::optional<Receipt>> FindReceipt(const std::string& caller,
                                                     const std::string& request_id);
  absl::StatusOr<Submission> ReadRequest(const std::string& job);
  // Returns the certificate of the job's last Put. It is empty if the store does not know of one.
  absl::StatusOr<std::string> CertificateOf(const std::string& job);

  // Its status, round and failure.
  absl::Status Update(const v1::JobInfo& job);
  absl::Status Delete(const std::string& job);

  // These are the serial numbers of revoked certificates. None is ever removed.
  absl::StatusOr<std::set<std::string>> Revocations();
  absl::Status AddRevocations(const std::set<std::string>& certificates);

 private:
  JobStore(ClaimedFolder folder, Database database)
      : folder_(std::move(folder)), database_(std::move(database)) {}

  // Returns the one value that `sql` selects for a job, which is empty if there is no such job.
  absl::StatusOr<std::string> Select(const char* sql, const std::string& job);
  absl::StatusOr<std::string> RequestSha256(const std::string& job);
  std::filesystem::path RequestPath(const std::string& job, const std::string& sha256) const;

  const ClaimedFolder folder_;
  absl::Mutex mutex_;
  Database database_;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_SERVER_JOB_STORE_H_
