#ifndef TRIBUTARY_RUNTIME_JOB_RESULT_LINE_H_
#define TRIBUTARY_RUNTIME_JOB_RESULT_LINE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "base/json_object.h"
#include "runtime/job/job_spec.h"
#include "runtime/job/round_result.h"

// A result as a line of JSON, which is how it is printed, stored and sent to an analyst.
namespace tributary {

// The line has no newline. That of a main is its value alone.
std::string ToLine(const RoundResult& result);

// Reads back the part of a round's line that came from step, whose metrics have `metrics_type`.
absl::StatusOr<RoundResult> StepFromLine(std::string_view line, const ir::Type& metrics_type);

JsonObject ToJson(const PrivacyLoss& loss);

// Reads the arrivals from all the lines of an asynchronous run.
absl::StatusOr<Replay> ReplayFromLines(std::string_view lines);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_RESULT_LINE_H_
