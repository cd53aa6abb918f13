#include "site/approvals.h"

#include "absl/time/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/folders.h"
#include "base/status_macros.h"
#include "site/audit_log.h"

namespace tributary {
namespace {

constexpr Database::Format kFormat{0x5452'4241, 1, R"sql(
  CREATE TABLE requests (
    job BLOB PRIMARY KEY, analyst BLOB NOT NULL, digest BLOB NOT NULL, asked INTEGER NOT NULL,
    waiting INTEGER NOT NULL DEFAULT 0, let_in INTEGER NOT NULL DEFAULT 0,
    rejected INTEGER NOT NULL DEFAULT 0, withdrawn INTEGER NOT NULL DEFAULT 0);
  CREATE TABLE approvals (analyst BLOB, digest BLOB, PRIMARY KEY (analyst, digest));
)sql"};

// These limit what a server can make a site store without its steward's consent.
constexpr int64_t kMostWaiting = 64;
constexpr int64_t kMostAbandonedPrograms = 16;
constexpr size_t kMaxAnalystBytes = 200;

// The row starts with whether the job is rejected, withdrawn and approved.
Approvals::Verdict VerdictIn(const Database::Row& row) {
  using enum Approvals::Verdict;
  if (row.Integer(0) != 0) return kRejected;
  if (row.Integer(1) != 0) return kWithdrawn;
  return row.Integer(2) != 0 ? kApproved : kNone;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Approvals>> Approvals::Open(const std::filesystem::path& folder) {
  TRIB_ASSIGN_OR_RETURN(Database database,
                        Database::Open(folder.empty() ? folder : folder / kFile, kFormat));
  return std::unique_ptr<Approvals>(new Approvals(folder, std::move(database)));
}

std::filesystem::path Approvals::ProgramFile(const JobOffer& offer) const {
  return folder_ / "programs" / (offer.digest + ".pb");
}

absl::Status Approvals::Receive(const JobOffer& offer, std::string_view program) {
  if (offer.analyst.size() > kMaxAnalystBytes)
    return absl::FailedPreconditionError("the analyst's name is too long");
  const absl::MutexLock lock(mutex_);
  bool is_new = true;
  TRIB_RETURN_IF_ERROR(database_.Query(
      "SELECT analyst, digest FROM requests WHERE job = ?", {offer.job}, [&](const auto& row) {
        is_new = false;
        if (row.Bytes(0) == offer.analyst && row.Bytes(1) == offer.digest) return absl::OkStatus();
        return absl::FailedPreconditionError(
            "the site knows this job with another program or analyst");
      }));
  if (const std::filesystem::path file = ProgramFile(offer);
      !folder_.empty() && (is_new || !FileExists(file))) {
    TRIB_RETURN_IF_ERROR(RemoveAbandonedPrograms());
    TRIB_RETURN_IF_ERROR(MakeFolder(file.parent_path()));
    TRIB_RETURN_IF_ERROR(ReplaceFile(file, absl::MakeCordFromExternal(program, [] {})));
  }
  if (!is_new) return absl::OkStatus();
  return database_.Commit([&] {
    return database_.Run(
        "INSERT INTO requests (job, analyst, digest, asked) VALUES (?, ?, ?, ?)",
        {offer.job, offer.analyst, offer.digest, absl::ToUnixSeconds(absl::Now())});
  });
}

// A program is abandoned if none of its jobs is waiting, has run or has had a decision.
absl::Status Approvals::RemoveAbandonedPrograms() {
  return database_.Query(
      "SELECT digest FROM requests WHERE digest NOT IN (SELECT digest FROM approvals) "
      "GROUP BY digest HAVING max(waiting + let_in + rejected + withdrawn) = 0 "
      "ORDER BY max(rowid) DESC LIMIT -1 OFFSET ?",
      {kMostAbandonedPrograms}, [this](const auto& row) {
        RemoveFile(ProgramFile({.digest = std::string(row.Bytes(0))}));
        return absl::OkStatus();
      });
}

absl::Status Approvals::NoteWaiting(const std::string& job) {
  const absl::MutexLock lock(mutex_);
  TRIB_RETURN_IF_ERROR(database_.Query(
      "SELECT count(*) FROM requests WHERE waiting AND job != ?", {job}, [](const auto& row) {
        if (row.Integer(0) < kMostWaiting) return absl::OkStatus();
        return absl::FailedPreconditionError(
            absl::StrCat(kMostWaiting, " other jobs are waiting for the site's steward"));
      }));
  return database_.Run("UPDATE requests SET waiting = 1 WHERE job = ? AND NOT waiting", {job});
}

absl::Status Approvals::NoteWaitIsOver(const std::string& job, bool is_let_in) {
  const absl::MutexLock lock(mutex_);
  return database_.Run("UPDATE requests SET waiting = 0, let_in = max(let_in, ?) WHERE job = ?",
                       {int64_t{is_let_in}, job});
}

absl::Status Approvals::NoteNoneWaiting() {
  const absl::MutexLock lock(mutex_);
  return database_.Run("UPDATE requests SET waiting = 0 WHERE waiting");
}

absl::StatusOr<Approvals::Verdict> Approvals::VerdictOn(const JobOffer& offer) {
  const absl::MutexLock lock(mutex_);
  Verdict verdict = Verdict::kNone;
  TRIB_RETURN_IF_ERROR(
      database_.Query("SELECT max(rejected), max(withdrawn), "
                      "EXISTS (SELECT * FROM approvals WHERE analyst = ? AND digest = ?) "
                      "FROM requests WHERE job = ?",
                      {offer.analyst, offer.digest, offer.job}, [&](const auto& row) {
                        verdict = VerdictIn(row);
                        return absl::OkStatus();
                      }));
  return verdict;
}

absl::StatusOr<std::vector<Approvals::Request>> Approvals::Requests() {
  const absl::MutexLock lock(mutex_);
  std::vector<Request> requests;
  TRIB_RETURN_IF_ERROR(database_.Query(
      "SELECT rejected, withdrawn, (analyst, digest) IN approvals, job, analyst, digest, asked, "
      "waiting, let_in FROM requests ORDER BY rowid",
      {}, [&](const auto& row) {
        const Verdict verdict = VerdictIn(row);
        requests.push_back({.offer = {std::string(row.Bytes(3)), std::string(row.Bytes(4)),
                                      std::string(row.Bytes(5))},
                            .asked = absl::FromUnixSeconds(row.Integer(6)),
                            .verdict = verdict,
                            .is_waiting = row.Integer(7) != 0 && verdict == Verdict::kNone,
                            .was_let_in = row.Integer(8) != 0});
        return absl::OkStatus();
      }));
  return requests;
}

// The line is written inside the transaction, so no decision takes effect without one.
absl::Status Approvals::Decide(std::string_view event, const JobOffer& offer,
                               absl::FunctionRef<absl::Status(Database&)> writes) {
  const absl::MutexLock lock(mutex_);
  return database_.Commit([&]() -> absl::Status {
    TRIB_RETURN_IF_ERROR(writes(database_));
    return folder_.empty() ? absl::OkStatus() : AppendToAuditLog(folder_, AuditLine(event, offer));
  });
}

absl::Status Approvals::Approve(const JobOffer& offer) {
  return Decide("approved", offer, [&](Database& database) -> absl::Status {
    TRIB_RETURN_IF_ERROR(database.Run("INSERT OR IGNORE INTO approvals VALUES (?, ?)",
                                      {offer.analyst, offer.digest}));
    return database.Run(
        "UPDATE requests SET withdrawn = 0, rejected = (rejected AND job != ?) "
        "WHERE analyst = ? AND digest = ?",
        {offer.job, offer.analyst, offer.digest});
  });
}

absl::Status Approvals::Reject(const JobOffer& offer) {
  return Decide("rejected", offer, [&](Database& database) {
    return database.Run("UPDATE requests SET rejected = 1 WHERE job = ?", {offer.job});
  });
}

absl::Status Approvals::Withdraw(const JobOffer& offer) {
  return Decide("withdrawn", offer, [&](Database& database) -> absl::Status {
    bool was_approved = false;
    TRIB_RETURN_IF_ERROR(
        database.Query("DELETE FROM approvals WHERE analyst = ? AND digest = ? RETURNING 1",
                       {offer.analyst, offer.digest}, [&](const auto&) {
                         was_approved = true;
                         return absl::OkStatus();
                       }));
    if (!was_approved) {
      return Refused("job ", offer.job, " has no approval to withdraw\nhelp: reject the job to ",
                     "stop it; what the policy's file approves is taken back in that file");
    }
    return database.Run("UPDATE requests SET withdrawn = 1 WHERE analyst = ? AND digest = ?",
                        {offer.analyst, offer.digest});
  });
}

}  // namespace tributary
