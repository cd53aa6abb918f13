#ifndef TRIBUTARY_TRANSPORT_REQUESTS_H_
#define TRIBUTARY_TRANSPORT_REQUESTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "executors/executor.h"
#include "proto/worker.pb.h"
#include "transport/payload.h"

// Writes and reads the requests and replies of executors/executor.h, as proto/worker.proto
// describes them. A Write function fills in a message and returns its payload. A Read function
// trusts neither the message nor the payload, and throws an Error unless it returns a status.
namespace tributary {

absl::Cord WriteSetup(const JobSetup& setup, v1::ToWorker::OpenJob& out);
// Verifies the whole program.
absl::StatusOr<JobSetup> ReadSetup(const v1::ToWorker::OpenJob& open, std::string_view program);

absl::Cord WriteStage(const StageCall& stage, const Executable& executable,
                      v1::ToWorker::OpenStage& out);
// Requires that the program has the stage. The result is not at a site: only the worker can tell.
StageCall ReadStage(const v1::ToWorker::OpenStage& open, const Executable& executable,
                    PayloadReader& payload);

void WriteClients(std::vector<Client> clients, const Executable& executable,
                  v1::ToWorker::Clients& out);
std::vector<Client> ReadClients(const v1::ToWorker::Clients& clients);

absl::Cord WriteSubround(SubroundRequest request, const Executable& executable,
                         v1::ToWorker::RunSubround& out);
SubroundRequest ReadSubround(const v1::ToWorker::RunSubround& run, const StageCall& stage,
                             const Executable& executable, PayloadReader& payload);

// The payload that holds a question or an answer of a secure sum.
absl::Cord WriteSumMessage(std::string serialised);
std::string ReadSumMessage(PayloadReader& payload);

// The types of the values in the payload of one subround's result.
class ResultLayout {
 public:
  ResultLayout(const SubroundRequest& request, const Executable& executable);

  const ir::Type& partial() const { return partial_; }
  int64_t clients() const { return clients_; }
  // The size of the payload, unless only a run can tell.
  std::optional<int64_t> Bytes() const;

  // The privacy cost is not part of the payload.
  absl::Cord Write(const SubroundResult& result) const;
  SubroundResult Read(PayloadReader& payload) const;

 private:
  ir::Type partial_;
  int64_t clients_;
  std::vector<ir::Type> released_;
  std::optional<ir::Type> state_;
};

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_REQUESTS_H_
