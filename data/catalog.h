#ifndef TRIBUTARY_DATA_CATALOG_H_
#define TRIBUTARY_DATA_CATALOG_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "data/dataset.h"
#include "data/survey.h"

namespace tributary {

// The datasets that a command line names, described but not yet read. Cheap to copy. Thread-safe.
class Catalog {
 public:
  // No datasets.
  Catalog();

  // Each of `data_flags` is FILE.toml or NAME=PATH. `partition`, unless empty, divides those of
  // the second form. Every failure here and in Load is a refusal that names the cause.
  static absl::StatusOr<Catalog> FromFlags(const std::vector<std::string>& data_flags,
                                           const std::string& partition);

  // Sorted.
  std::vector<std::string> names() const;
  bool Has(std::string_view name) const;

  // Refuses a dataset whose `files` are not there. Opens none.
  absl::Status FindFiles(std::string_view name) const;
  // Reads a dataset. Each client's tensors are assignable to the specs of `fields`. With a `party`,
  // all the rows are those of one client of that name.
  absl::StatusOr<Dataset> Load(std::string_view name, const std::vector<Field>& fields,
                               const std::string& party = "") const;
  // Refuses parts of one split that would share rows, because drop_missing leaves out other rows
  // for the fields of one than for those of another. `fields` has those of each dataset of a job.
  absl::Status CheckSplits(const std::multimap<std::string, std::vector<Field>>& fields) const;
  absl::StatusOr<Survey> Inspect(std::string_view name) const;

 private:
  struct Descriptions;

  template <typename Read>
  auto With(std::string_view name, const Read& read) const;

  std::shared_ptr<const Descriptions> descriptions_;
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_CATALOG_H_
