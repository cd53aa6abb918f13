#ifndef TRIBUTARY_TRANSPORT_MESSAGES_H_
#define TRIBUTARY_TRANSPORT_MESSAGES_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "executors/executor.h"

// Converts the parts that the worker protocol and the job service have in common.
namespace tributary {
namespace v1 {
class Failure;
class Holding;
}  // namespace v1

// A server turns away a worker whose version of proto/worker.proto is not this one.
inline constexpr uint32_t kProtocolVersion = 5;
// The most bytes of an asset that answer one request.
inline constexpr int64_t kAssetPartBytes = 1 << 20;

void ToProto(const absl::Status& status, v1::Failure& out);
// The result is never OK, and never kUnavailable, which is kept for a connection that is lost.
absl::Status FromProto(const v1::Failure& failure);

void ToProto(int dataset, const Holding& holding, v1::Holding& out);
// Refuses clients that are repeated or out of order.
absl::StatusOr<Holding> FromProto(const v1::Holding& holding);

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_MESSAGES_H_
