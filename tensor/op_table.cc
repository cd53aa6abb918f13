#include "tensor/op_table.h"

#include "tensor/ops/families.h"

namespace tributary {

const OpTable& OpTable::Get() {
  static const OpTable* const table = [] {
    auto* made = new OpTable;
    for (const auto add : {AddArithmeticOps, AddConvolutionOps, AddCreationOps, AddIndexingOps,
                           AddLayerOps, AddLogicOps, AddLossOps, AddMatmulOps, AddRandomOps,
                           AddReductionOps, AddShapeOps, AddTextOps, AddTranscendentalOps}) {
      add(*made);
    }
    return made;
  }();
  return *table;
}

const Op* OpTable::Find(std::string_view name) const {
  if (const auto op = ops_.find(name); op != ops_.end()) return &op->second;
  const auto spelling = spellings_.find(name);
  return spelling == spellings_.end() ? nullptr : spelling->second;
}

std::span<const std::string_view> OpTable::OtherSpellings(std::string_view parameter) {
  static const auto& spellings = *new std::map<std::string_view, std::vector<std::string_view>>{
      {"axis", {"dim"}},         {"dim", {"axis"}},   {"axes", {"dims"}},
      {"keepdims", {"keepdim"}}, {"shape", {"size"}}, {"correction", {"ddof"}},
      {"x", {"input"}},          {"input", {"x"}},    {"arrays", {"tensors"}}};
  const auto found = spellings.find(parameter);
  return found == spellings.end() ? std::span<const std::string_view>() : found->second;
}

void OpTable::AddPrimitive(std::string_view declaration, Primitive primitive) {
  static const auto& kinds = *new std::map<std::string_view, ArgumentKind>{
      {"", ArgumentKind::kTensor},     {"Tensors", ArgumentKind::kTensors},
      {"Shape", ArgumentKind::kShape}, {"Key", ArgumentKind::kKey},
      {"bool", ArgumentKind::kBool},   {"int", ArgumentKind::kInt},
      {"Ints", ArgumentKind::kInts},   {"DType", ArgumentKind::kDType},
      {"str", ArgumentKind::kText}};
  Op op{.signature = Signature::Parse(declaration), .primitive = std::move(primitive)};
  for (const Signature::Parameter& parameter : op.signature.parameters) {
    op.types.push_back({kinds.at(parameter.annotation)});
  }
  Add(std::move(op));
}

void OpTable::AddSpelling(std::string spelling, std::string_view name) {
  spellings_.emplace(std::move(spelling), &ops_.at(std::string(name)));
}

void OpTable::Add(Op op) {
  std::string name = op.name();
  ops_.emplace(std::move(name), std::move(op));
}

}  // namespace tributary
