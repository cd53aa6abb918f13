#ifndef TRIBUTARY_RUNTIME_JOB_ARGUMENTS_H_
#define TRIBUTARY_RUNTIME_JOB_ARGUMENTS_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "executors/local/named_rows.h"
#include "runtime/job/job_spec.h"

namespace tributary {

// Where each parameter of one entry point comes from. The state is not among them.
struct EntryArguments {
  // By variable.
  ir::ExprMap<Value> at_server;
  ir::ExprMap<std::vector<Value>> lists;  // One value for each client, in order.
  ir::ExprMap<Value> at_party;
  ir::ExprMap<std::shared_ptr<const NamedRows>> uploads;
  // Indices in Executable::datasets().
  std::vector<int> uploaded_datasets;
  std::vector<int> held_datasets;  // By the executors.

  // The length that all of `lists` share, and the name of a parameter that has it.
  std::optional<int64_t> list_length;
  std::string list_name;
};

using Arguments = std::map<std::string, EntryArguments, std::less<>>;  // By entry point.

// Refuses an argument that names no parameter or does not fit its type, lists of unequal length,
// and a parameter that is not given and cannot be a dataset.
absl::StatusOr<Arguments> BindArguments(const JobSpec& spec);

// Describes the dataset at that index in spec.uploads, as an executor describes one of its own.
Holding HoldingOfUpload(const JobSpec& spec, int dataset);

// Whether any entry point was given a value for each client.
bool HasLists(const Arguments& arguments);

// The datasets that any entry point wants the executors to hold, sorted.
std::vector<int> HeldDatasets(const Arguments& arguments);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_JOB_ARGUMENTS_H_
