#ifndef TRIBUTARY_RUNTIME_JOB_CLIENT_H_
#define TRIBUTARY_RUNTIME_JOB_CLIENT_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/unique_id.h"
#include "runtime/server/job_encoding.h"
#include "transport/uplink.h"

namespace grpc {
class ClientContext;
}

namespace tributary {

// An analyst's side of proto/jobs.proto. Each call waits for a server that is not there, and
// carries on where it was if the server goes away.
class JobClient {
 public:
  using Notice = std::function<void(const std::string&)>;

  // `wait` is as in JobOptions. Once `interrupted` is set, a call ends soon with kCancelled.
  JobClient(Destination server, Notice notice, std::optional<absl::Duration> wait = {},
            const std::atomic<bool>* interrupted = nullptr)
      : server_(std::move(server)),
        notice_(std::move(notice)),
        wait_(wait),
        interrupted_(interrupted) {}

  // Submits a job, and watches it to its end.
  absl::Status Run(const JobSpec& spec, const JobEvents& events);

  // `resume` is the id of a job to carry on, or empty.
  absl::StatusOr<v1::SubmitResponse> Submit(const JobSpec& spec,
                                            const std::string& request_id = NewUniqueId(),
                                            const std::string& resume = "");

  enum class Until { kNow, kEnd };
  // Reports each event after number `after` once.
  absl::StatusOr<v1::JobInfo> Watch(const std::string& job, uint64_t after, Until until,
                                    const JobEvents& events);

  absl::StatusOr<std::vector<v1::JobInfo>> List();
  absl::StatusOr<v1::JobInfo> Cancel(const std::string& job);
  // By name. They are among those that RunFolder names.
  absl::StatusOr<std::map<std::string, absl::Cord>> Fetch(const std::string& job);
  absl::StatusOr<v1::JobInfo> Delete(const std::string& job);
  absl::StatusOr<std::vector<v1::WorkerInfo>> ListWorkers();

 private:
  using Rpc = absl::FunctionRef<grpc::Status(const Uplink&, grpc::ClientContext&)>;

  absl::Status SendAssets(const Program& program);
  absl::Status Call(Rpc rpc);
  struct Attempt {
    absl::Status status;
    bool was_connected;
  };
  Attempt Try(Rpc rpc) const;
  bool is_interrupted() const { return interrupted_ != nullptr && *interrupted_; }

  const Destination server_;
  const Notice notice_;
  const std::optional<absl::Duration> wait_;
  const std::atomic<bool>* const interrupted_;
  bool has_met_server_ = false;
};

// Why a job failed or that it was cancelled, and otherwise OK.
absl::Status OutcomeOf(const v1::JobInfo& job);

// Reads the datasets of `catalog` that the job takes, so that they go with it. The others are the
// workers'.
absl::Status AddUploads(const Catalog& catalog, JobSpec& spec);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_CLIENT_H_
