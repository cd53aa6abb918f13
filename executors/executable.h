#ifndef TRIBUTARY_EXECUTORS_EXECUTABLE_H_
#define TRIBUTARY_EXECUTORS_EXECUTABLE_H_

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/program.h"
#include "data/dataset.h"
#include "executors/large_sums.h"
#include "executors/local/federated_block.h"

namespace tributary {

struct ExecutableStage {
  // Frees the memory that its functions hold for their next calls. An entry point that runs only
  // once does that after each stage, since it may have thousands.
  void Release() const;

  // Merges two partials, of which `right` starts with the slice `first`. Throws a located Error.
  Value Merge(Value left, Value right, int64_t first, Context context,
              std::span<const Value> captures = {}) const;

  FederatedBlock prepare;
  // Its outputs are the partial, then the values released, those stored and those kept.
  FederatedBlock up_to_merge;
  LocalFunction merge;
  FederatedBlock after_merge;
  // Whether a worker can merge too. That takes a merge which needs nothing from the server, cannot
  // print or fail, and gives a partial of the same static size as its operands.
  bool merges_anywhere = false;
  std::optional<LargeSums> large_sums;  // Only if it merges anywhere.
  // Whether it needs its clients' state: for up_to_merge, or to compare the next one with.
  bool reads_state = false;
  // Those of the executable's datasets whose rows its private sums take.
  std::vector<int> summed_datasets;
  // The variables, at the server and at the clients, that nothing after this stage reads.
  std::vector<ir::Expr> spent;
};

struct ExecutableEntry {
  const ir::Entry& source;
  std::vector<ExecutableStage> stages;
  // Its outputs are the leaves of the result, less those for each client.
  FederatedBlock finish;
};

// Whether the first parameter of `entry` is the state of a process.
bool TakesState(const ir::Entry& entry);

// A parameter that a dataset can be bound to. Entry points that take the same name and type share
// one.
struct DatasetParameter {
  std::string name;
  ir::Type type;
  std::vector<Field> fields;
  std::string party;  // Empty unless it is a Party[T].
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

  // Whether it uses secrets or has a Party[T]. Every entry point then has the same clients.
  bool has_parties() const { return has_parties_; }

  bool has_secure_sums() const;

  // Where the state has secrets, a client's has its shares, and ends in a mark of the sharing that
  // they are from. After that many words, the mark says for each leaf whether it may hold an
  // infinity. Where a mark ends early, any leaf may.
  static constexpr size_t kMarkSize = 3;
  bool has_secret_state() const { return has_secret_state_; }
  // What each client of a process has of its state, if anything: the state's type with an empty
  // struct for each part that the server has.
  const std::optional<ir::Type>& client_state() const { return client_state_; }
  bool IsClientState(const ir::Expr& variable) const { return state_parts_.contains(variable); }
  // The leaves of one client's `state` that such a variable stands for. For a secret, all parties
  // must call it at the same point of their sessions.
  Value PartOfState(const ir::Expr& variable, const Value& state) const;

 private:
  explicit Executable(Program program);

  void AddDataset(const ir::Entry::Parameter& parameter);
  void AddSummedDatasets(const ir::Entry& entry);
  void AddClientState(const ir::Entry& entry);

  Program program_;
  std::vector<ExecutableEntry> entries_;
  std::vector<DatasetParameter> datasets_;
  ir::ExprMap<int> dataset_of_;
  bool has_parties_ = false;
  bool has_secret_state_ = false;
  std::optional<ir::Type> client_state_;
  ir::ExprMap<std::pair<size_t, size_t>> state_parts_;  // The first leaf, and how many.
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_EXECUTABLE_H_
