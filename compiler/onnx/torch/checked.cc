#include "compiler/onnx/torch/checked.h"

#include <map>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/error.h"
#include "compiler/ir/traced_values.h"
#include "compiler/onnx/node.h"
#include "compiler/onnx/torch/call.h"

namespace tributary::models::torch {

bool IsChecked(const onnx::ModelProto& model) {
  const std::string_view version = Metadata(model.metadata_props(), "tributary.checked");
  if (version.empty() || version == "1") return !version.empty();
  throw Error("onnx", "a later release of Tributary has written this file");
}

bool AsksForCheckpoints(const onnx::ModelProto& model) {
  return Metadata(model.metadata_props(), "tributary.checkpoints") == "1";
}

Model::Initializer::Role StatedRole(const onnx::TensorProto& initializer) {
  using enum Model::Initializer::Role;
  const std::string_view role = Metadata(initializer.metadata_props(), "tributary.role");
  if (role == "weight") return kWeight;
  if (role == "statistic") return kStatistic;
  return role == "frozen" ? kFrozen : kConstant;
}

void CheckLengths(ir::Builder& builder, const Tensors& inputs,
                  const std::vector<const onnx::ValueInfoProto*>& declared) {
  // A known length is refused at once, since the graph's own error about a shape would come first.
  const auto require = [&](const Tensor& holds, const std::string& message) {
    if (holds.is_dense() && !holds.As<bool>()) throw Error("shape", message);
    ir::Require(builder, holds, message);
  };
  std::map<std::string, size_t> first_with;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const onnx::TensorShapeProto& shape = declared[i]->type().tensor_type().shape();
    if (shape.dim_size() < 2 || !shape.dim(1).dim_param().starts_with("length")) continue;
    const std::string& axis = shape.dim(1).dim_param();
    const std::string input = absl::StrCat("the input '", declared[i]->name(), "' must ");
    const Tensor length = Dim(inputs[i], 1);
    const std::pair<std::string, std::string> parts = absl::StrSplit(axis, "<=");
    if (int64_t most = 0; absl::SimpleAtoi(parts.second, &most))
      require(length <= most, absl::StrCat(input, "have at most ", most, " positions"));
    if (const auto [first, is_new] = first_with.try_emplace(axis, i); !is_new) {
      require(Equal(length, Dim(inputs[first->second], 1)),
              absl::StrCat(input, "be as long as '", declared[first->second]->name(), "'"));
    }
  }
}

}  // namespace tributary::models::torch
