#include "compiler/onnx/precision.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "compiler/onnx/model_file.h"
#include "compiler/onnx/torch/call.h"
#include "onnx/defs/attr_proto_util.h"

namespace tributary::models {
namespace {

constexpr const char* kKey = "tributary.precision";

void Rename(onnx::GraphProto& graph, const std::set<std::string>& names,
            const std::string& suffix) {
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (std::string& input : *node.mutable_input()) input += names.contains(input) ? suffix : "";
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) Rename(*attribute.mutable_g(), names, suffix);
    }
  }
}

void ReadThroughCasts(onnx::GraphProto& graph, const std::set<std::string>& names,
                      const std::string& suffix) {
  Rename(graph, names, suffix);
  auto& nodes = *graph.mutable_node();
  const int others = nodes.size();
  for (const std::string& name : names) {
    onnx::NodeProto& cast = *nodes.Add();
    cast.set_op_type("Cast");
    cast.add_input(name);
    cast.add_output(name + suffix);
    *cast.add_attribute() = onnx::MakeAttribute("to", int64_t{onnx::TensorProto::FLOAT});
  }
  std::rotate(nodes.pointer_begin(), nodes.pointer_begin() + others, nodes.pointer_end());
}

void RequireRangeOfFloat16(const Model::Initializer& weight) {
  const Tensor wide = Converted(weight.value, DType::kFloat32);
  for (const float value : wide.values<float>()) {
    if (!std::isfinite(value) || std::abs(value) <= LimitsOf(DType::kFloat16).max) continue;
    throw Error("onnx", "'", weight.name, "' holds ", value, ", which is too large for float16")
        .Help(R"(use precision="bfloat16")");
  }
}

}  // namespace

DType PrecisionNamed(std::string_view name) {
  const std::optional<DType> dtype = DTypeNamed(name);
  if (dtype && ComputedDType(*dtype) == DType::kFloat32) return *dtype;
  throw Error("call", R"(precision is "bfloat16", "float16" or "float32", not ")", name, "\"");
}

DType StatedPrecision(const onnx::ModelProto& model) {
  const std::string_view name = torch::Metadata(model.metadata_props(), kKey);
  return name.empty() ? DType::kFloat32 : PrecisionNamed(name);
}

void SetPrecision(DType precision, onnx::ModelProto& model,
                  std::vector<Model::Initializer>& initializers) {
  auto& entries = *model.mutable_metadata_props();
  const auto stated = std::ranges::find(entries, kKey, &onnx::StringStringEntryProto::key);
  onnx::StringStringEntryProto& entry = stated == entries.end() ? *entries.Add() : *stated;
  entry.set_key(kKey);
  entry.set_value(Name(precision));
  if (!Has16Bits(precision)) return;
  std::set<std::string> rounded;
  for (int i = 0; i < std::ssize(initializers); ++i) {
    Model::Initializer& each = initializers[i];
    if (each.is_weight() && each.value.dtype() == DType::kFloat64)
      throw Error("onnx", "precision is for a model in float32, but '", each.name, "' is float64");
    if (each.role != Model::Initializer::Role::kFrozen || each.dtype != DType::kFloat32 ||
        each.value.rank() < 2)
      continue;
    if (precision == DType::kFloat16) RequireRangeOfFloat16(each);
    each = {each.name, Converted(each.value, precision), each.role, precision};
    model.mutable_graph()->mutable_initializer(i)->set_data_type(ToElementType(precision));
    rounded.insert(each.name);
  }
  ReadThroughCasts(*model.mutable_graph(), rounded, "/evaluation/float32");
  for (onnx::TrainingInfoProto& training : *model.mutable_training_info())
    ReadThroughCasts(*training.mutable_algorithm(), rounded, "/training/float32");
}

}  // namespace tributary::models
