#ifndef TRIBUTARY_LAUNCH_OPTION_EFFECTS_H_
#define TRIBUTARY_LAUNCH_OPTION_EFFECTS_H_

#include <set>
#include <string>

#include "absl/status/status.h"
#include "runtime/job/job_spec.h"

// Refuses options that could have no effect. `given` has the names of those that the user wrote, as
// base/options.h knows them.
namespace tributary {

bool HasSecureSum(const ir::Entry& entry);

absl::Status CheckOptionsFitPlace(const std::set<std::string>& given);
absl::Status CheckOptionsFitProgram(const std::set<std::string>& given, const JobSpec& spec);

// On a server, the job would take the workers' dataset in place of one whose name is misspelt.
absl::Status CheckUploadIsTaken(const std::string& dataset, const JobSpec& spec);

}  // namespace tributary

#endif  // TRIBUTARY_LAUNCH_OPTION_EFFECTS_H_
