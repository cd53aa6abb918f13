#include "tensor/op_table.h"

#include <array>

#include "tensor/dispatch.h"
#include "tensor/ops/families.h"

namespace tributary {

namespace {

constexpr auto kFamilies = std::to_array<std::pair<std::string_view, void (*)(OpTable&)>>({
    {"Activations", AddActivationOps},
    {"Arithmetic", AddArithmeticOps},
    {"Contractions", AddContractionOps},
    {"Convolution", AddConvolutionOps},
    {"Creation", AddCreationOps},
    {"Cumulative sums and products", AddCumulativeOps},
    {"Decompositions and solvers", AddDecompositionOps},
    {"Exponentials and special functions", AddTranscendentalOps},
    {"Indexing", AddIndexingOps},
    {"Layers", AddLayerOps},
    {"Logic", AddLogicOps},
    {"Losses", AddLossOps},
    {"Matrix products", AddMatmulOps},
    {"Matrices and norms", AddMatrixOps},
    {"Normalisation", AddNormalizationOps},
    {"Pooling", AddPoolingOps},
    {"Random draws", AddRandomOps},
    {"Reductions", AddReductionOps},
    {"Repeating, splitting and padding", AddManipulationOps},
    {"Shapes", AddShapeOps},
    {"Sorting, searching and sets", AddSortingOps},
    {"Statistics", AddStatisticsOps},
    {"Text", AddTextOps},
    {"Trigonometry", AddTrigonometryOps},
});

}  // namespace

const OpTable& OpTable::Get() {
  static const OpTable* const table = [] {
    auto* made = new OpTable;
    for (const auto& [family, add] : kFamilies) {
      made->family_ = family;
      add(*made);
    }
    return made;
  }();
  return *table;
}

const Op* OpTable::Find(std::string_view name) const {
  if (const auto op = ops_.find(name); op != ops_.end()) return &op->second;
  const auto spelling = spellings_.find(name);
  return spelling == spellings_.end() ? nullptr : spelling->second.respelled;
}

std::span<const std::string_view> OpTable::OtherSpellings(std::string_view parameter) {
  static const auto& spellings = *new std::map<std::string_view, std::vector<std::string_view>>{
      {"axis", {"dim"}},         {"dim", {"axis"}},   {"axes", {"dims"}},
      {"keepdims", {"keepdim"}}, {"shape", {"size"}}, {"correction", {"ddof"}},
      {"x", {"input"}},          {"input", {"x"}},    {"arrays", {"tensors"}},
      {"x1", {"input"}},         {"x2", {"other"}},   {"min", {"a_min"}},
      {"max", {"a_max"}}};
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

void OpTable::AddSpelling(std::string_view spelling, std::string_view name) {
  const Op& original = ops_.at(std::string(name));
  if (!spelling.ends_with(')')) {
    spellings_.emplace(spelling, Spelling{&original, &original});
    return;
  }
  Op& op = respelled_.emplace_back(original);
  op.signature = Signature::Parse(spelling);
  op.primitive.reset();
  op.definition = [&original](std::span<const Argument> all) { return CallForAll(original, all); };
  spellings_.emplace(op.name(), Spelling{&original, &op});
}

void OpTable::Add(Op op) {
  std::string name = op.name();
  op.family = family_;
  ops_.emplace(std::move(name), std::move(op));
}

}  // namespace tributary
