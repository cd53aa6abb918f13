#ifndef TRIBUTARY_EXECUTORS_EXECUTABLE_H_
#define TRIBUTARY_EXECUTORS_EXECUTABLE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/program.h"
#include "data/dataset.h"
#include "executors/federated_block.h"

namespace tributary {

struct ExecutableStage {
  FederatedBlock prepare;
  // Its outputs are the partial, then the values released, then those kept.
  FederatedBlock up_to_merge;
  LocalFunction merge;
  FederatedBlock after_merge;
};

struct ExecutableEntry {
  const ir::Entry& source;
  std::vector<ExecutableStage> stages;
  // Its outputs are the leaves of the result, less those for each client.
  FederatedBlock finish;
};

// A parameter that a dataset can be bound to. Entry points that take the same name and type share
// one.
struct DatasetParameter {
  std::string name;
  ir::Type type;
  std::vector<Field> fields;
};

// A program with every part of every stage ready to run. Thread-safe.
class Executable {
 public:
  static absl::StatusOr<std::shared_ptr<const Executable>> Create(Program program);

  const Program& program() const { return program_; }
  // Null if there is none of that name.
  const ExecutableEntry* Find(std::string_view name) const;

  const std::vector<DatasetParameter>& datasets() const { return datasets_; }
  // The index in datasets() of a parameter's variable, or -1.
  int DatasetOf(const ir::Expr& variable) const;

 private:
  explicit Executable(Program program);

  void AddDataset(const ir::Entry::Parameter& parameter);

  Program program_;
  std::vector<ExecutableEntry> entries_;
  std::vector<DatasetParameter> datasets_;
  ir::ExprMap<int> dataset_of_;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_EXECUTABLE_H_
