#include "data/weights.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "base/error.h"
#include "base/files.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "compiler/onnx/model.h"
#include "data/files/utf8.h"
#include "data/formats/safetensors.h"
#include "tensor/core_functions.h"

namespace tributary {
namespace {

bool IsModel(std::string_view file) { return absl::EndsWithIgnoreCase(file, ".onnx"); }

absl::StatusOr<NamedTensors> ReadTensors(const std::filesystem::path& path) {
  if (!IsModel(path.string())) {
    TRIB_ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
    return DecodeSafetensors(file);
  }
  return Catch(kRefused, [&] {
    NamedTensors tensors;
    const models::Model model(path);
    for (const auto& each : model.initializers()) tensors.emplace_back(each.name, each.value);
    return tensors;
  });
}

}  // namespace

bool NamesWeights(const Description& description) {
  const std::vector<std::string>& files = description.files;
  return files.size() == 1 &&
         (IsModel(files[0]) || absl::EndsWithIgnoreCase(files[0], ".safetensors"));
}

absl::StatusOr<Dataset> LoadWeights(const Description& description,
                                    const std::vector<Field>& fields) {
  const std::filesystem::path path = description.folder / description.files[0];
  if (description.party.empty())
    return Refused(path.string(), " holds weights and no rows, so it binds only to a Party[T]");
  TRIB_ASSIGN_OR_RETURN(const NamedTensors stored, ReadTensors(path));
  Tensors chosen;
  for (const auto& [field, spec] : fields) {
    const auto mapped = description.fields.find(field);
    const std::string& name = mapped == description.fields.end() ? field : mapped->second[0];
    const auto found = std::ranges::find(stored, name, &NamedTensors::value_type::first);
    if (found == stored.end()) {
      std::vector<std::string> names;
      for (const auto& [other, tensor] : stored) names.push_back(other);
      return Refused(path.string(), " has no tensor ", Quoted(name), DidYouMean(name, names));
    }
    const Tensor& x = found->second;
    chosen.push_back(IsFloating(x.dtype()) && IsFloating(spec.dtype) ? AsType(x, spec.dtype) : x);
    if (!IsAssignable(spec, chosen.back().spec()))
      return Refused(Quoted(name), " in ", path.string(), " is ", x.spec(),
                     ", but the program's is ", spec);
  }
  return Dataset([chosen](int64_t /*begin*/, int64_t /*end*/) { return chosen; },
                 {description.party}, {0, 1}, true)
      .With({.has_rows = false});
}

}  // namespace tributary
