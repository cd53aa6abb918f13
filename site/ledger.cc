#include "site/ledger.h"

#include "absl/strings/numbers.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "tensor/storage/format.h"

namespace tributary {
namespace {

// The noise and the rate are the shortest decimals that give them exactly.
constexpr Database::Format kFormat{0x5452'424C, 1, R"sql(
  CREATE TABLE charges (
    dataset BLOB, job BLOB, analyst BLOB, noise BLOB, rate BLOB, steps INTEGER NOT NULL,
    PRIMARY KEY (dataset, job, analyst, noise, rate));
)sql"};

}  // namespace

absl::StatusOr<std::unique_ptr<Ledger>> Ledger::Open(const std::filesystem::path& path) {
  TRIB_ASSIGN_OR_RETURN(Database database, Database::Open(path, kFormat));
  std::unique_ptr<Ledger> ledger(new Ledger(std::move(database)));
  const absl::MutexLock lock(ledger->mutex_);
  TRIB_RETURN_IF_ERROR(ledger->database_.Query(
      "SELECT dataset, noise, rate, steps FROM charges", {}, [&](const auto& row) {
        privacy::Mechanism step;
        if (!absl::SimpleAtod(row.Bytes(1), &step.noise) ||
            !absl::SimpleAtod(row.Bytes(2), &step.rate) || !step.IsValid() || row.Integer(3) < 1)
          return Refused(path.string(), " is damaged: a charge is out of range");
        ledger->accountant_.Add(ledger->spent_[std::string(row.Bytes(0))],
                                {{step, row.Integer(3)}});
        return absl::OkStatus();
      }));
  return ledger;
}

bool Ledger::Charge(const std::string& dataset, const Budget& budget, const Payer& payer,
                    const privacy::Mechanism& step) {
  const absl::MutexLock lock(mutex_);
  privacy::RenyiCurve after = spent_[dataset];
  accountant_.Add(after, {{step, 1}});
  if (!(after.Epsilon(budget.delta) <= budget.epsilon)) return false;
  spent_[dataset] = std::move(after);
  ++unsaved_[{dataset, payer.job, payer.analyst}][step];
  return true;
}

absl::Status Ledger::Save() {
  const absl::MutexLock lock(mutex_);
  if (unsaved_.empty()) return absl::OkStatus();
  TRIB_RETURN_IF_ERROR(database_.Commit([this]() -> absl::Status {
    for (const auto& [who, steps] : unsaved_) {
      const auto& [dataset, job, analyst] = who;
      for (const auto& [step, times] : steps) {
        TRIB_RETURN_IF_ERROR(database_.Run(
            "INSERT INTO charges VALUES (?, ?, ?, ?, ?, ?6) "
            "ON CONFLICT DO UPDATE SET steps = steps + ?6",
            {dataset, job, analyst, FloatRepr(step.noise), FloatRepr(step.rate), times}));
      }
    }
    return absl::OkStatus();
  }));
  unsaved_.clear();
  return absl::OkStatus();
}

double Ledger::Spent(const std::string& dataset, double delta) {
  const absl::MutexLock lock(mutex_);
  return spent_[dataset].Epsilon(delta);
}

std::set<std::string> Ledger::Datasets() {
  const absl::MutexLock lock(mutex_);
  std::set<std::string> datasets;
  for (const auto& [dataset, curve] : spent_) datasets.insert(dataset);
  return datasets;
}

}  // namespace tributary
