#ifndef TRIBUTARY_TRANSPORT_REQUESTS_H_
#define TRIBUTARY_TRANSPORT_REQUESTS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "executors/executor.h"
#include "proto/worker.pb.h"
#include "transport/payload.h"

// Writes and reads the requests and replies of executors/executor.h, as proto/worker.proto
// describes them. A Write function fills in a message and returns its payload. A Read function
// trusts neither the message nor the payload, and throws an Error unless it returns a status.
namespace tributary {

Payload WriteSetup(const JobSetup& setup, v1::ToWorker::OpenJob& out);
// Verifies the whole program.
absl::StatusOr<JobSetup> ReadSetup(const v1::ToWorker::OpenJob& open, std::string_view program);

Payload WriteStage(const StageCall& stage, const Executable& executable,
                   v1::ToWorker::OpenStage& out);
// Requires that the program has the stage. The result is not at a site: only the worker can tell.
StageCall ReadStage(const v1::ToWorker::OpenStage& open, const Executable& executable,
                    PayloadReader& payload);

void WriteClients(std::vector<Client> clients, const Executable& executable,
                  v1::ToWorker::Clients& out);
std::vector<Client> ReadClients(const v1::ToWorker::Clients& clients);

// This adds to `payload`.
void WriteSubround(SubroundRequest request, const Executable& executable,
                   v1::ToWorker::Subround& out, Payload& payload);
SubroundRequest ReadSubround(const v1::ToWorker::Subround& run, const StageCall& stage,
                             const Executable& executable, PayloadReader& payload);

// The payload that holds a question or an answer of a secure sum.
Payload WriteSumMessage(std::string serialised);
std::string ReadSumMessage(PayloadReader& payload);

// The type of the payload that holds a piece of large sums.
ir::Type TypeOfPiece(const LargeSums& sums, size_t piece);

// The types of the values in the reply to a range of subrounds. A party or an update is a range of
// one.
class ResultLayout {
 public:
  // Requires that the stage has large sums if it `holds_sums`.
  ResultLayout(std::span<const SubroundRequest> subrounds, const Executable& executable,
               int slices = 0, bool holds_sums = false);

  const ir::Type& partial() const { return partial_; }
  // Null unless the large sums stay behind.
  const LargeSums* held_sums() const { return held_sums_; }
  int subrounds() const { return static_cast<int>(clients_.size()); }
  // Counts the clients of `count` subrounds from `first` on.
  int64_t CountClients(int first, int count) const;

  // The size of the payload once the last `given_up` subrounds are left out, and the most that it
  // can then be. There is neither if only a run can tell.
  std::optional<int64_t> Bytes(int given_up = 0) const;
  std::optional<int64_t> MostBytes() const;

  // Adds one part to a reply.
  void Write(const SubroundResult& part, v1::FromWorker::SubroundsDone& out,
             Payload& payload) const;
  std::vector<SubroundResult> Read(const v1::FromWorker::SubroundsDone& done, int given_up,
                                   PayloadReader& payload) const;

 private:
  bool IsHeld(size_t leaf) const { return held_sums_ != nullptr && held_sums_->Has(leaf); }
  std::optional<int64_t> BytesOf(int64_t parts, int64_t clients) const;

  ir::Type partial_;
  const LargeSums* held_sums_ = nullptr;
  int first_;
  int slices_;
  std::vector<int64_t> clients_;  // By subround.
  std::vector<ir::Type> released_;
  std::optional<ir::Type> state_;
};

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_REQUESTS_H_
