#include "executors/named_rows.h"

#include <utility>

#include "base/error.h"
#include "base/sha256.h"
#include "tensor/functions.h"

namespace tributary {

NamedRows::NamedRows(Dataset dataset, const DatasetParameter& parameter)
    : dataset_(std::move(dataset)), parameter_(parameter) {
  positions_.reserve(dataset_.clients().size());
  for (const std::string& client : dataset_.clients())
    positions_.emplace(client, positions_.size());
}

std::string NamedRows::Fingerprint() const {
  const Tensor offsets = Tensor::Of<int64_t>({std::ssize(dataset_.offsets())}, dataset_.offsets());
  absl::Cord content(offsets.bytes());
  for (const std::string& client : dataset_.clients())
    content.Append(absl::StrCat(client.size(), ":", client));
  for (const Tensor& column : dataset_.columns()) {
    content.Append(column.spec().ToString());
    if (column.dtype() != DType::kString) {
      content.Append(absl::MakeCordFromExternal(column.bytes(), [] {}));
      continue;
    }
    for (const std::string& text : column.values<std::string>())
      content.Append(absl::StrCat(text.size(), ":", text));
  }
  return Sha256(content);
}

int64_t NamedRows::CountRows(std::string_view client) const {
  const auto found = positions_.find(client);
  if (found == positions_.end()) return 0;
  return dataset_.offsets()[found->second + 1] - dataset_.offsets()[found->second];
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
