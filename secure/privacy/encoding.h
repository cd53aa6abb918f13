#ifndef TRIBUTARY_SECURE_PRIVACY_ENCODING_H_
#define TRIBUTARY_SECURE_PRIVACY_ENCODING_H_

#include "absl/status/statusor.h"
#include "google/protobuf/repeated_ptr_field.h"
#include "secure/privacy/accountant.h"

namespace tributary::v1 {
class PrivateSteps;
}  // namespace tributary::v1

// Converts a privacy cost to and from the form that checkpoints and workers' messages hold.
namespace tributary::privacy {

using StepsProto = google::protobuf::RepeatedPtrField<v1::PrivateSteps>;

void ToProto(const Composition& steps, StepsProto& out);
// Refuses numbers that are out of range.
absl::StatusOr<Composition> FromProto(const StepsProto& steps);

}  // namespace tributary::privacy

#endif  // TRIBUTARY_SECURE_PRIVACY_ENCODING_H_
