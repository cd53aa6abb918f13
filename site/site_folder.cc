#include "site/site_folder.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/options.h"
#include "base/private_folder.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "executors/state_file.h"
#include "site/audit_log.h"

namespace tributary {
namespace {

constexpr Database::Format kFormat{0x5452'4253, 1, R"sql(
  CREATE TABLE job (digest BLOB NOT NULL, fingerprint BLOB NOT NULL, released INTEGER NOT NULL);
  CREATE TABLE states (
    client BLOB, version INTEGER, sha256 BLOB NOT NULL, state BLOB NOT NULL,
    PRIMARY KEY (client, version));
  CREATE TABLE unmasked (
    entry_point BLOB, round INTEGER, stage INTEGER, survivors BLOB NOT NULL,
    PRIMARY KEY (entry_point, round, stage));
)sql"};

constexpr size_t kRecentJobs = 16;

}  // namespace

absl::StatusOr<std::shared_ptr<JobRecord>> JobRecord::Open(const std::filesystem::path& path) {
  TRIB_ASSIGN_OR_RETURN(Database database, Database::Open(path, kFormat));
  return std::shared_ptr<JobRecord>(new JobRecord(std::move(database)));
}

absl::Status JobRecord::Bind(const std::string& digest, const std::string& fingerprint) {
  const absl::MutexLock lock(mutex_);
  return database_.Commit([&]() -> absl::Status {
    TRIB_RETURN_IF_ERROR(
        database_.Run("INSERT INTO job SELECT ?, ?, 0 WHERE NOT EXISTS (SELECT * FROM job)",
                      {digest, fingerprint}));
    return database_.Query("SELECT digest, fingerprint FROM job", {}, [&](const auto& row) {
      if (row.Bytes(0) == digest && row.Bytes(1) == fingerprint) return absl::OkStatus();
      return absl::FailedPreconditionError(absl::StrCat(
          row.Bytes(0) == digest ? "its data" : "the program", " is not what the job started on"));
    });
  });
}

absl::StatusOr<bool> JobRecord::Release(int64_t bytes, int64_t limit) {
  const absl::MutexLock lock(mutex_);
  bool is_allowed = false;
  TRIB_RETURN_IF_ERROR(database_.Commit([&] {
    return database_.Query(
        "UPDATE job SET released = released + ?1 WHERE released + ?1 <= ?2 RETURNING 1",
        {bytes, limit}, [&](const auto&) {
          is_allowed = true;
          return absl::OkStatus();
        });
  }));
  return is_allowed;
}

absl::StatusOr<bool> JobRecord::Unmask(const Invocation& invocation, int64_t stage,
                                       const std::string& survivors) {
  const absl::MutexLock lock(mutex_);
  bool is_same = false;
  TRIB_RETURN_IF_ERROR(database_.Commit([&]() -> absl::Status {
    TRIB_RETURN_IF_ERROR(database_.Run("INSERT OR IGNORE INTO unmasked VALUES (?, ?, ?, ?)",
                                       {invocation.entry, invocation.round, stage, survivors}));
    return database_.Query(
        "SELECT survivors FROM unmasked WHERE (entry_point, round, stage) = (?, ?, ?)",
        {invocation.entry, invocation.round, stage}, [&](const auto& row) {
          // A row that release 1.0 wrote has only the first half of the digest.
          is_same = survivors.starts_with(row.Bytes(0));
          return absl::OkStatus();
        });
  }));
  return is_same;
}

absl::StatusOr<Value> JobRecord::Read(const Client& client, const ir::Type& type) {
  std::string checksum;
  std::string file;
  {
    const absl::MutexLock lock(mutex_);
    TRIB_RETURN_IF_ERROR(
        database_.Query("SELECT sha256, state FROM states WHERE client = ? AND version = ?",
                        {client.name, client.version}, [&](const auto& row) {
                          checksum = row.Bytes(0);
                          file = row.Bytes(1);
                          return absl::OkStatus();
                        }));
  }
  if (checksum.empty()) {
    return Failed("the site no longer has the state of client ", client.name,
                  "; it keeps that over a restart only in its ", Option("state"), " folder");
  }
  if (Sha256(absl::MakeCordFromExternal(file, [] {})) != checksum)
    return Failed("the stored state of client ", client.name, " is damaged");
  return DecodeState(file, type);
}

absl::Status JobRecord::Write(std::span<const Client> clients, std::span<const Value> states,
                              const ir::Type& type, int64_t version) {
  const absl::MutexLock lock(mutex_);
  return database_.Commit([&]() -> absl::Status {
    for (size_t i = 0; i < clients.size(); ++i) {
      TRIB_ASSIGN_OR_RETURN(absl::Cord file, EncodeState(states[i], type));
      // A later version stays, since this subround may be one that the server has given up on.
      TRIB_RETURN_IF_ERROR(
          database_.Run("DELETE FROM states WHERE client = ? AND version <= ? AND version != ?",
                        {clients[i].name, version, clients[i].version}));
      const std::string checksum = Sha256(file);
      TRIB_RETURN_IF_ERROR(database_.Run("INSERT INTO states VALUES (?, ?, ?, ?)",
                                         {clients[i].name, version, checksum, file.Flatten()}));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<std::unique_ptr<SiteFolder>> SiteFolder::Open(
    const std::optional<std::filesystem::path>& path) {
  auto site = std::make_unique<SiteFolder>();
  if (path) {
    TRIB_ASSIGN_OR_RETURN(site->folder_, ClaimedFolder::Claim(*path, "another worker"));
    MakePrivate(*path);
    TRIB_RETURN_IF_ERROR(MakeFolder(*path / "jobs"));
    TRIB_ASSIGN_OR_RETURN(site->ledger_, Ledger::Open(*path / Ledger::kFile));
  }
  TRIB_ASSIGN_OR_RETURN(site->approvals_, Approvals::Open(path.value_or("")));
  TRIB_RETURN_IF_ERROR(site->approvals_->NoteNoneWaiting());
  return site;
}

absl::StatusOr<std::unique_ptr<SiteFolder>> SiteFolder::ForRehearsal(
    std::function<void(const JsonObject&)> audit) {
  TRIB_ASSIGN_OR_RETURN(std::unique_ptr<SiteFolder> site, Open(std::nullopt));
  TRIB_ASSIGN_OR_RETURN(site->ledger_, Ledger::Open(""));
  site->rehearsal_audit_ = std::move(audit);
  return site;
}

absl::StatusOr<std::shared_ptr<JobRecord>> SiteFolder::RecordOf(const std::string& job) {
  const absl::MutexLock lock(mutex_);
  for (const auto& [id, record] : recent_) {
    if (id == job) return record;
  }
  const auto unused =
      std::ranges::find(recent_, 1, [](const auto& entry) { return entry.second.use_count(); });
  if (recent_.size() >= kRecentJobs && unused != recent_.end()) recent_.erase(unused);
  TRIB_ASSIGN_OR_RETURN(
      std::shared_ptr<JobRecord> record,
      JobRecord::Open(folder_ ? folder_->path() / "jobs" / (job + ".sqlite") : ""));
  return recent_.emplace_back(job, std::move(record)).second;
}

absl::Status SiteFolder::Audit(const JsonObject& line) {
  const absl::MutexLock lock(mutex_);
  if (is_rehearsal()) rehearsal_audit_(line);
  return folder_ ? AppendToAuditLog(folder_->path(), line) : absl::OkStatus();
}

}  // namespace tributary
