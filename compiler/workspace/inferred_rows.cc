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
  for (const RowField& field : rows.fields) {
    record.signature.parameters.push_back({field.name});
    record.types.emplace_back(frontend::Annotation{ir::Type::Tensor(field.spec)});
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
      read.push_back({name, rows.fields[position].spec, rows.fields[position].twins});
    }
    has_changed |= read.size() < rows.fields.size();
    rows.fields = std::move(read);
  }
  return has_changed;
}

void InferredRows::CheckTwins(absl::FunctionRef<bool()> compiles) {
  for (auto& [key, rows] : known_) {
    if (rows.use == nullptr) continue;
    const frontend::FieldUse use = *rows.use;
    for (int i = 0; i < std::ssize(rows.fields); ++i) {
      RowField& field = rows.fields[i];
      if (field.twins.empty() || !(use.is_whole || use.named.contains(i))) continue;
      const DType number = std::exchange(field.spec.dtype, DType::kString);
      if (compiles()) {
        throw Error("data", "the column '", field.name, "' of ", key.first, " has both ",
                    field.twins, ", which are two codes or one number")
            .Help("declare the type of the rows, with string[None] or ", number, "[None] for it");
      }
      field.spec.dtype = number;
      *rows.use = use;
    }
  }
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
