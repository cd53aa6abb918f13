#ifndef TRIBUTARY_EXECUTORS_LOCAL_NAMED_ROWS_H_
#define TRIBUTARY_EXECUTORS_LOCAL_NAMED_ROWS_H_

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "executors/executor.h"

namespace tributary {

// A dataset whose clients are found by name, which is how two datasets pair up. Thread-safe.
class NamedRows {
 public:
  NamedRows(Dataset dataset, const DatasetParameter& parameter);
  NamedRows(const NamedRows&) = delete;

  Holding holding() const { return {dataset_.clients(), dataset_.clients_are_sites()}; }

  const Dataset::Metadata& metadata() const { return dataset_.metadata(); }
  // Returns null if each row is a unit.
  const Units* UnitsOf(std::string_view client) const;
  // Returns 0 for a client that is absent.
  int64_t CountRows(std::string_view client) const;

  // A digest of the keys that its rows are sorted by. Empty if there are none.
  std::string KeysOf(std::string_view client) const;
  // Two copies have the same fingerprint only if each client has the same rows in both. Throws as
  // Of does.
  std::string Fingerprint() const;

  // A client that is absent has no rows. Throws if the parameter's type does not allow that.
  Value Of(std::string_view client) const;

 private:
  const Dataset dataset_;
  const DatasetParameter& parameter_;
  absl::flat_hash_map<std::string_view, int64_t> positions_;
};

// Returns the value of a client whose holder lacks the dataset altogether. It throws as Of does.
Value NoRows(const DatasetParameter& parameter);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_NAMED_ROWS_H_
