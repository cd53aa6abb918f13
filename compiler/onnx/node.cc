#include "compiler/onnx/node.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "onnx/defs/schema.h"

namespace tributary::models {

const Tensor& Node::operator[](size_t input) const {
  if (input < inputs.size() && inputs[input].sequence)
    throw Error("onnx", "input ", input, " is a sequence, which this op does not take");
  if (!Optional(input)) throw Error("onnx", "input ", input, " is missing");
  return inputs[input].tensor;
}

std::optional<Tensor> Node::Optional(size_t input) const {
  if (input >= inputs.size() || !inputs[input].tensor.defined()) return std::nullopt;
  return inputs[input].tensor;
}

Tensors Node::All() const {
  Tensors all;
  for (size_t i = 0; i < inputs.size(); ++i) all.push_back((*this)[i]);
  return all;
}

Shape Node::Sizes(size_t input) const {
  const Tensor& list = (*this)[input];
  if (!IsInteger(list.dtype()) || !list.spec().is_static() ||
      list.size() > 2 * int64_t{kMaxRank} * 1024)
    throw Error("onnx", "input ", input, " must be a short list of integers, not ", list.spec());
  Tensors elements = inputs[input].elements;
  if (elements.empty()) elements = Unstack(Reshape(list, {-1}));
  Shape sizes;
  for (const Tensor& element : elements) sizes.push_back(AsIndex(element));
  return sizes;
}

const Tensor& Node::Constant(size_t input) const {
  if ((*this)[input].is_dense()) return (*this)[input];
  throw Error("onnx", "its input '", proto.input(static_cast<int>(input)),
              "' must be known at compile time");
}

Dims Node::ConstantInts(size_t input) const {
  const Tensor list = AsType(Constant(input), DType::kInt64);
  return {list.values<int64_t>().begin(), list.values<int64_t>().end()};
}

std::optional<Dims> Node::AxesOr(size_t input) const {
  return Optional(input) ? ConstantInts(input) : Ints("axes");
}

const onnx::AttributeProto* Node::Find(const std::string& name) const {
  const auto given = std::ranges::find(proto.attribute(), name, &onnx::AttributeProto::name);
  if (given != proto.attribute().end()) return &*given;
  const auto& declared = onnx::OpSchemaRegistry::Schema(proto.op_type(), opset)->attributes();
  const auto found = declared.find(name);
  const bool has_default = found != declared.end() && found->second.default_value.has_type();
  return has_default ? &found->second.default_value : nullptr;
}

const onnx::AttributeProto& Node::Attribute(const std::string& name) const {
  if (const onnx::AttributeProto* const found = Find(name)) return *found;
  throw Error("onnx", "the attribute '", name, "' is missing");
}

int64_t Node::Int(const std::string& name, std::optional<int64_t> fallback) const {
  return fallback && Find(name) == nullptr ? *fallback : Attribute(name).i();
}

std::optional<Dims> Node::Ints(const std::string& name) const {
  const onnx::AttributeProto* const found = Find(name);
  if (found == nullptr) return std::nullopt;
  return Dims(found->ints().begin(), found->ints().end());
}

int Node::Choice(const std::string& name, const std::vector<std::string>& options) const {
  if (Find(name) == nullptr) return 0;
  const auto found = std::ranges::find(options, String(name));
  if (found != options.end()) return static_cast<int>(found - options.begin());
  throw Error("onnx", name, " is '", String(name), "', but must be one of ",
              absl::StrJoin(options, ", "));
}

const Converters& Converters::Get() {
  static const Converters table = [] {
    Converters all;
    for (const auto add : {AddElementwise, AddIndexing, AddLayers, AddRandom, AddRecurrent,
                           AddReductions, AddResize, AddShapes, AddWindows}) {
      add(all);
    }
    return all;
  }();
  return table;
}

}  // namespace tributary::models
