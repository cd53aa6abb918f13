#include "tensor/ops/op_table.h"

#include <array>

#include "base/error.h"
#include "tensor/dispatch.h"
#include "tensor/ops/batching.h"
#include "tensor/ops/families.h"

namespace tributary {

namespace {

struct Family {
  std::string_view name;
  void (*add)(OpTable&);
  bool rounds_once = false;  // See Op.
};

constexpr auto kFamilies = std::to_array<Family>({
    {"Activations", AddActivationOps, true},
    {"Arithmetic", AddArithmeticOps, true},
    {"Contractions", AddContractionOps},
    {"Convolution", AddConvolutionOps, true},
    {"Creation", AddCreationOps},
    {"Cumulative sums and products", AddCumulativeOps, true},
    {"Decompositions and solvers", AddDecompositionOps, true},
    {"Exponentials and special functions", AddTranscendentalOps, true},
    {"Indexing", AddIndexingOps},
    {"Layers", AddLayerOps},
    {"Logic", AddLogicOps},
    {"Losses", AddLossOps, true},
    {"Matrix products", AddMatmulOps},
    {"Matrices and norms", AddMatrixOps, true},
    {"Normalisation", AddNormalizationOps, true},
    {"Pooling", AddPoolingOps, true},
    {"Ragged tensors", AddRaggedOps},
    {"Random draws", AddRandomOps},
    {"Recurrent layers", AddRecurrentOps},
    {"Reductions", AddReductionOps, true},
    {"Repeating, splitting and padding", AddManipulationOps},
    {"Segments", AddSegmentOps},
    {"Shapes", AddShapeOps},
    {"Sorting, searching and sets", AddSortingOps},
    {"Statistics", AddStatisticsOps, true},
    {"Text", AddTextOps},
    {"Trigonometry", AddTrigonometryOps, true},
});

}  // namespace

const OpTable& OpTable::Get() {
  static const OpTable* const table = [] {
    auto* made = new OpTable;
    for (const auto& [family, add, rounds_once] : kFamilies) {
      made->family_ = family;
      made->rounds_once_ = rounds_once;
      add(*made);
    }
    AddFallbacks(*made);
    AddWindowFallbacks(*made);
    for (const auto& [name, spelling] : made->spellings_) made->by_name_[name] = spelling.respelled;
    for (const auto& [name, op] : made->ops_) made->by_name_[name] = &op;
    return made;
  }();
  return *table;
}

const Op* OpTable::Find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

const Op& OpTable::At(std::string_view name) const {
  const Op* const op = Find(name);
  if (op == nullptr) throw Error("call", "there is no op named '", name, "'");
  return *op;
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
  if (primitive.span && primitive.batching == nullptr) primitive.batching = BatchElementwise;
  Op op{.signature = Signature::Parse(declaration), .primitive = std::move(primitive)};
  for (const Signature::Parameter& parameter : op.signature.parameters) {
    op.types.push_back({kinds.at(parameter.annotation)});
  }
  Add(std::move(op));
}

void OpTable::AddFallback(std::string_view name, Fallback fallback) {
  ops_.at(std::string(name)).primitive->fallback = fallback;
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
  op.rounds_once = rounds_once_;
  ops_.emplace(std::move(name), std::move(op));
}

std::vector<std::string> RequiredOps() {
  std::vector<std::string> names;
  for (const auto& [name, op] : OpTable::Get().ops()) {
    const std::optional<Primitive>& primitive = op.primitive;
    if (primitive && !primitive->fallback && !primitive->evaluate) names.push_back(name);
  }
  return names;
}

}  // namespace tributary
