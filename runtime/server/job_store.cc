#include "runtime/server/job_store.h"

#include <array>
#include <cstring>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/options.h"
#include "base/private_folder.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "base/unique_id.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSchema = R"sql(
  CREATE TABLE jobs (
    number INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, analyst BLOB NOT NULL,
    digest BLOB NOT NULL, submitted INTEGER NOT NULL, request_sha256 BLOB NOT NULL,
    rounds INTEGER NOT NULL, round INTEGER NOT NULL, status INTEGER NOT NULL, failure BLOB);
  CREATE TABLE receipts (
    caller BLOB NOT NULL, request_id BLOB NOT NULL, job BLOB NOT NULL, after INTEGER NOT NULL,
    request_sha256 BLOB NOT NULL, PRIMARY KEY (caller, request_id));
)sql";
constexpr std::array kMigrations = {R"sql(
  ALTER TABLE jobs ADD COLUMN certificate BLOB;
  CREATE TABLE revoked (certificate BLOB PRIMARY KEY);
)sql"};
constexpr Database::Format kFormat{0x5452'424A, 2, kSchema, kMigrations};

constexpr const char* kDatabaseFile = "server.sqlite";
constexpr const char* kJobsFolder = "jobs";

}  // namespace

RequestFile RequestFile::Of(const Submission& submission) {
  std::string head;
  {
    google::protobuf::io::StringOutputStream stream(&head);
    google::protobuf::io::CodedOutputStream coded(&stream);
    // A request that is sent again must have the same digest, in whatever order its maps came.
    coded.SetSerializationDeterministic(true);
    coded.WriteLittleEndian64(submission.request.ByteSizeLong());
    submission.request.SerializeWithCachedSizes(&coded);
  }
  absl::Cord bytes(std::move(head));
  bytes.Append(submission.payload);
  return {bytes, Sha256(bytes)};
}

absl::StatusOr<std::unique_ptr<JobStore>> JobStore::Open(const fs::path& path) {
  TRIB_ASSIGN_OR_RETURN(ClaimedFolder folder, ClaimedFolder::Claim(path, "another server"));
  MakePrivate(path);
  std::error_code error;
  if (FileExists(path / kJobsFolder) &&
      (fs::file_size(path / kDatabaseFile, error) == 0 || error)) {
    return Refused(
        path.string(), " has a folder of jobs, but its ", kDatabaseFile,
        " is missing or empty\nhelp: restore that from a backup, or name another folder");
  }
  TRIB_ASSIGN_OR_RETURN(Database database, Database::Open(path / kDatabaseFile, kFormat));
  return std::unique_ptr<JobStore>(new JobStore(std::move(folder), std::move(database)));
}

fs::path JobStore::FolderOf(const std::string& job) const {
  return folder_.path() / kJobsFolder / job;
}

fs::path JobStore::RequestPath(const std::string& job, const std::string& sha256) const {
  return FolderOf(job) / (sha256.substr(0, 16) + ".request");
}

absl::StatusOr<std::vector<v1::JobInfo>> JobStore::Jobs() {
  const absl::MutexLock lock(mutex_);
  std::vector<v1::JobInfo> jobs;
  TRIB_RETURN_IF_ERROR(database_.Query(
      "SELECT id, analyst, digest, submitted, rounds, round, status, failure FROM jobs "
      "ORDER BY number",
      {}, [&](const Database::Row& row) {
        v1::JobInfo& job = jobs.emplace_back();
        job.set_id(row.Bytes(0));
        job.set_analyst(row.Bytes(1));
        job.set_digest(row.Bytes(2));
        job.set_submitted_unix_seconds(row.Integer(3));
        job.set_rounds(row.Integer(4));
        job.set_round(row.Integer(5));
        job.set_status(static_cast<v1::JobInfo::Status>(row.Integer(6)));
        if (IsUniqueId(job.id()) && v1::JobInfo::Status_IsValid(job.status()) &&
            (row.Bytes(7).empty() || job.mutable_failure()->ParseFromString(row.Bytes(7)))) {
          return absl::OkStatus();
        }
        return Refused((folder_.path() / kDatabaseFile).string(), " is damaged at job number ",
                       jobs.size());
      }));
  return jobs;
}

absl::StatusOr<std::string> JobStore::Select(const char* sql, const std::string& job) {
  const absl::MutexLock lock(mutex_);
  std::string value;
  TRIB_RETURN_IF_ERROR(database_.Query(sql, {job}, [&](const Database::Row& row) {
    value = row.Bytes(0);
    return absl::OkStatus();
  }));
  return value;
}

absl::StatusOr<std::string> JobStore::RequestSha256(const std::string& job) {
  return Select("SELECT request_sha256 FROM jobs WHERE id = ?", job);
}

absl::StatusOr<std::string> JobStore::CertificateOf(const std::string& job) {
  return Select("SELECT certificate FROM jobs WHERE id = ?", job);
}

absl::Status JobStore::Put(const v1::JobInfo& job, const RequestFile& request,
                           const std::string& caller, const std::string& certificate,
                           const std::string& request_id, int64_t after) {
  TRIB_ASSIGN_OR_RETURN(const std::string before, RequestSha256(job.id()));
  std::error_code ignored;
  TRIB_RETURN_IF_ERROR(MakeFolder(FolderOf(job.id())));
  if (const absl::Status written =
          ReplaceFile(RequestPath(job.id(), request.sha256), request.bytes);
      !written.ok()) {
    if (before.empty()) fs::remove_all(FolderOf(job.id()), ignored);
    return written;
  }
  const absl::MutexLock lock(mutex_);
  TRIB_RETURN_IF_ERROR(database_.Commit([&]() -> absl::Status {
    TRIB_RETURN_IF_ERROR(database_.Run(
        "INSERT INTO jobs VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, 0, ?7, NULL, ?8) ON CONFLICT (id) "
        "DO UPDATE SET request_sha256 = ?5, rounds = ?6, status = ?7, failure = NULL, "
        "certificate = ?8",
        {job.id(), job.analyst(), job.digest(), job.submitted_unix_seconds(), request.sha256,
         static_cast<int64_t>(job.rounds()), int64_t{job.status()}, certificate}));
    if (request_id.empty()) return absl::OkStatus();
    return database_.Run("INSERT INTO receipts VALUES (?, ?, ?, ?, ?)",
                         {caller, request_id, job.id(), after, request.sha256});
  }));
  if (!before.empty() && before != request.sha256)
    fs::remove(RequestPath(job.id(), before), ignored);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Receipt>> JobStore::FindReceipt(const std::string& caller,
                                                             const std::string& request_id) {
  const absl::MutexLock lock(mutex_);
  std::optional<Receipt> receipt;
  TRIB_RETURN_IF_ERROR(database_.Query(
      "SELECT job, after, request_sha256 FROM receipts WHERE caller = ? AND request_id = ?",
      {caller, request_id}, [&](const Database::Row& row) {
        receipt = {std::string(row.Bytes(0)), row.Integer(1), std::string(row.Bytes(2))};
        return absl::OkStatus();
      }));
  return receipt;
}

absl::StatusOr<Submission> JobStore::ReadRequest(const std::string& job) {
  TRIB_ASSIGN_OR_RETURN(const std::string sha256, RequestSha256(job));
  const fs::path path = RequestPath(job, sha256);
  TRIB_ASSIGN_OR_RETURN(std::string content, ReadFile(path));
  Submission submission{.payload = absl::Cord(std::move(content))};
  absl::Cord& rest = submission.payload;
  if (Sha256(rest) == sha256) {
    uint64_t length = 0;
    std::memcpy(&length, std::string(rest.Subcord(0, sizeof length)).data(), sizeof length);
    if (submission.request.ParseFromString(rest.Subcord(sizeof length, length))) {
      rest.RemovePrefix(sizeof length + length);
      return submission;
    }
  }
  return Failed(path.string(), " is damaged: it does not match its checksum\n", "help: trib run ",
                Option("resume"), " ", Option("job", job), " sends it again");
}

absl::Status JobStore::Update(const v1::JobInfo& job) {
  const absl::MutexLock lock(mutex_);
  return database_.Commit([&] {
    return database_.Run("UPDATE jobs SET status = ?, round = ?, failure = ? WHERE id = ?",
                         {int64_t{job.status()}, static_cast<int64_t>(job.round()),
                          job.failure().SerializeAsString(), job.id()});
  });
}

// The files go first: that frees a full disk, and a crash leaves a job that can be deleted again.
absl::Status JobStore::Delete(const std::string& job) {
  std::error_code error;
  fs::remove_all(FolderOf(job), error);
  if (error) return Failed("cannot remove ", FolderOf(job).string(), ": ", error.message());
  const absl::MutexLock lock(mutex_);
  return database_.Commit([&]() -> absl::Status {
    TRIB_RETURN_IF_ERROR(database_.Run("DELETE FROM receipts WHERE job = ?", {job}));
    return database_.Run("DELETE FROM jobs WHERE id = ?", {job});
  });
}

absl::StatusOr<std::set<std::string>> JobStore::Revocations() {
  const absl::MutexLock lock(mutex_);
  std::set<std::string> certificates;
  TRIB_RETURN_IF_ERROR(
      database_.Query("SELECT certificate FROM revoked", {}, [&](const Database::Row& row) {
        certificates.emplace(row.Bytes(0));
        return absl::OkStatus();
      }));
  return certificates;
}

absl::Status JobStore::AddRevocations(const std::set<std::string>& certificates) {
  const absl::MutexLock lock(mutex_);
  return database_.Commit([&]() -> absl::Status {
    for (const std::string& certificate : certificates)
      TRIB_RETURN_IF_ERROR(
          database_.Run("INSERT OR IGNORE INTO revoked VALUES (?)", {certificate}));
    return absl::OkStatus();
  });
}

}  // namespace tributary
