#ifndef TRIBUTARY_DATA_CATALOG_H_
#define TRIBUTARY_DATA_CATALOG_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "data/dataset.h"
#include "data/description.h"
#include "data/inference.h"
#include "data/survey.h"

namespace tributary {

// The datasets of a process by name, in files or in memory, described but not yet read. Every
// failure here is a refusal that names the cause. It is cheap to copy, and its const methods are
// thread-safe.
class Catalog {
 public:
  // Named arrays with equally many rows. See Tensor::FromMemory for arrays that exist already.
  using Columns = MemoryColumns;

  // Each of `sources` is FILE.toml or NAME=PATH. `partition`, unless it is empty, divides those of
  // the second form.
  static absl::StatusOr<Catalog> FromFlags(const std::vector<std::string>& sources,
                                           const std::string& partition);

  // Adds a dataset in memory, which a rule such as "iid:10" divides among clients. With no rule,
  // one client holds all the rows. Columns become a program's fields as those of a file do.
  absl::Status AddRows(const std::string& name, Columns columns, std::string_view partition = "");
  // Adds a dataset in memory from the columns of each client.
  absl::Status AddClients(const std::string& name, const std::map<std::string, Columns>& clients);
  // Adds a dataset that has any of the keys of a TOML file.
  absl::Status Add(const std::string& name, DatasetSource source);

  // What the catalog was made from, so that another process can make the same one.
  struct Recipe {
    std::vector<std::string> sources;
    std::string partition;
    std::vector<std::pair<std::string, DatasetSource>> added;
  };
  const Recipe& recipe() const { return recipe_; }
  static absl::StatusOr<Catalog> From(const Recipe& recipe);

  // The names, in order.
  std::vector<std::string> names() const;
  bool Has(std::string_view name) const;

  // Refuses a dataset whose `files` are not there. Opens none.
  absl::Status FindFiles(std::string_view name) const;
  // Reads all of a dataset, and refuses the faults that can be found without a program.
  absl::Status Check(std::string_view name) const;
  // Reads a dataset. Each client's tensors are assignable to the specs of `fields`. With a `party`,
  // all the rows are those of one client of that name.
  absl::StatusOr<Dataset> Load(std::string_view name, const std::vector<Field>& fields,
                               const std::string& party = "") const;
  // Refuses parts of one split that would share rows, because drop_missing leaves out other rows
  // for the fields of one than for those of another. `fields` has those of each dataset of a job.
  absl::Status CheckSplits(const std::multimap<std::string, std::vector<Field>>& fields) const;
  absl::StatusOr<Survey> Inspect(std::string_view name) const;
  // See data/inference.h.
  absl::StatusOr<std::vector<InferredField>> InferFields(std::string_view name,
                                                         std::optional<DType> floats) const;

 private:
  absl::Status Add(Description description);
  template <typename Read>
  auto With(std::string_view name, const Read& read) const;

  std::map<std::string, std::shared_ptr<const Description>, std::less<>> descriptions_;
  Recipe recipe_;
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_CATALOG_H_
