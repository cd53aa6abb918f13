#include "executors/local/named_rows.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/sha256.h"
#include "tensor/core_functions.h"
#include "tensor/ragged/kind.h"

namespace tributary {
namespace {

void Append(const Tensor& array, absl::Cord& content) {
  content.Append(array.spec().ToString());
  if (array.spec().ragged_depth > 0) {
    Append(ragged::PartsOf(array).offsets, content);
    Append(ragged::PartsOf(array).values, content);
  } else if (array.dtype() == DType::kString) {
    for (const std::string& text : array.values<std::string>())
      content.Append(absl::StrCat(text.size(), ":", text));
  } else {
    content.Append(absl::MakeCordFromExternal(array.bytes(), [array] {}));
  }
}

}  // namespace

NamedRows::NamedRows(Dataset dataset, const DatasetParameter& parameter)
    : dataset_(std::move(dataset)), parameter_(parameter) {
  positions_.reserve(dataset_.clients().size());
  for (const std::string& client : dataset_.clients())
    positions_.emplace(client, positions_.size());
}

// Client by client, since all the rows may not fit in memory.
std::string NamedRows::Fingerprint() const {
  absl::Cord digests;
  for (const std::string& client : dataset_.clients()) {
    absl::Cord content(absl::StrCat(client.size(), ":", client));
    for (const Tensor& column : dataset_.Rows(positions_.at(client))) Append(column, content);
    if (const Units* const units = UnitsOf(client))
      content.Append(
          absl::StrCat(absl::StrJoin(units->offsets, " "), ";", absl::StrJoin(units->rows, " ")));
    digests.Append(Sha256(content));
  }
  return Sha256(digests);
}

int64_t NamedRows::CountRows(std::string_view client) const {
  const auto found = positions_.find(client);
  if (found == positions_.end()) return 0;
  return dataset_.offsets()[found->second + 1] - dataset_.offsets()[found->second];
}

std::string NamedRows::KeysOf(std::string_view client) const {
  const std::vector<std::string>& digests = dataset_.metadata().key_digests;
  const auto found = positions_.find(client);
  return found == positions_.end() || digests.empty() ? "" : digests[found->second];
}

const Units* NamedRows::UnitsOf(std::string_view client) const {
  const auto found = positions_.find(client);
  if (found == positions_.end() || metadata().units.empty()) return nullptr;
  return &metadata().units[found->second];
}

Value NamedRows::Of(std::string_view client) const {
  const auto found = positions_.find(client);
  if (found != positions_.end()) return ToValue(dataset_.Rows(found->second));
  // The dataset's own empty rows also have the dimensions that the type leaves open.
  NoRows(parameter_);
  return ToValue(dataset_.NoRows());
}

Value NoRows(const DatasetParameter& parameter) {
  Value value;
  for (const Field& field : parameter.fields) {
    if (field.spec.is_scalar() || field.spec.dims[0] > 0) {
      throw Error("data", "it has no rows in ", parameter.name, ", but ", field.name, " is ",
                  field.spec);
    }
    value.push_back({Placeholder(field.spec)});
  }
  return value;
}

}  // namespace tributary
