#include "compiler/workspace/inferred_rows.h"

#include "base/error.h"
#include "compiler/frontend/interpreter/interpreter.h"

namespace tributary {

frontend::Object InferredRows::MakeClass(const std::string& dataset, std::optional<DType> floats) {
  Rows& rows = known_[{dataset, floats}];
  if (rows.use == nullptr && find_) {
    absl::StatusOr<std::vector<RowField>> found = find_(dataset, floats);
    if (!found.ok()) throw Error("data", found.status().message());
    rows = {*std::move(found), std::make_shared<frontend::FieldUse>()};
  }
  if (rows.fields.empty()) return {};
  frontend::RecordClass record{.signature = {"Rows"},
                               .defaults = frontend::Objects(rows.fields.size()),
                               .members = std::make_shared<frontend::Frame>(),
                               .use = rows.use};
  for (const auto& [name, spec] : rows.fields) {
    record.signature.parameters.push_back({name});
    record.types.emplace_back(frontend::Annotation{ir::Type::Tensor(spec)});
  }
  return record;
}

bool InferredRows::Narrow() {
  bool has_changed = false;
  for (auto& [key, rows] : known_) {
    if (rows.use == nullptr || rows.use->is_whole || rows.use->named.empty()) continue;
    std::vector<RowField> read;
    for (const auto& [position, name] : std::exchange(rows.use->named, {})) {
      has_changed |= name != rows.fields[position].name;
      read.push_back({name, rows.fields[position].spec});
    }
    has_changed |= read.size() < rows.fields.size();
    rows.fields = std::move(read);
  }
  return has_changed;
}

std::vector<std::string> InferredRows::TextFieldsRead() const {
  std::vector<std::string> names;
  for (const auto& [key, rows] : known_) {
    if (rows.use == nullptr) continue;
    for (const auto& [position, name] : rows.use->named) {
      if (rows.fields[position].spec.dtype == DType::kString) names.push_back(name);
    }
  }
  return names;
}

}  // namespace tributary
