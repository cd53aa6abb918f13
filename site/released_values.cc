#include "site/released_values.h"

#include <memory>
#include <utility>

#include "base/error.h"
#include "base/sha256.h"
#include "compiler/disclosure/partial_parts.h"
#include "executors/json.h"
#include "tensor/storage/memory_budget.h"
#include "transport/payload.h"

namespace tributary {
namespace {

// This is a thousand float64s.
constexpr size_t kMostBytesWhole = 8008;
// An array of empty rows has no bytes, but can have any length as text.
constexpr int64_t kMostText = 64 << 10;

std::string Origin(const ir::Expr& variable) {
  const auto* const reference = variable.As<ir::Reference>();
  const Location& at = variable.location();
  return absl::StrCat(reference == nullptr || reference->name.empty() ? "value" : reference->name,
                      at.known() ? " at " + at.InProgram().ToString() : "");
}

std::string ShapeOf(const Leaf& leaf, const ir::Type& type) {
  if (type.is_list()) return absl::StrCat(leaf.list.size(), " of ", type.member());
  if (!leaf.tensor.is_dense()) return type.ToString();
  return absl::StrCat(TensorSpec{leaf.tensor.dtype(), leaf.tensor.dims()});
}

// Returns "" if the text would be long.
std::string ShortJson(const Value& value, const ir::Type& type) {
  const auto budget = std::make_shared<MemoryBudget>(kMostText, "");
  const MemoryBudget::Scope scope(budget);
  return Catch(kFailed, [&] { return ToJson({type, {PlacedValue{value}}}); }).value_or("");
}

class Describer {
 public:
  explicit Describer(bool has_masks) : has_masks_(has_masks) {}

  // Takes as many leaves from `next` as `type` has. `common` has what they all share.
  void Add(const Leaf*& next, const ir::Type& type, const ReleasedValue& common) {
    if (!type.is_struct()) return AddLeaf(*next++, type, common);
    for (size_t i = 0; i < type.elements().size(); ++i) {
      const std::string& name = type.names()[i];
      ReleasedValue element = common;
      absl::StrAppend(&element.part, common.part.empty() ? "" : ".",
                      name.empty() ? absl::StrCat(i) : name);
      Add(next, type.elements()[i], element);
    }
  }

  std::vector<ReleasedValue> values() && { return std::move(values_); }

 private:
  void AddLeaf(const Leaf& leaf, const ir::Type& type, const ReleasedValue& common) {
    ReleasedValue& described = values_.emplace_back(common);
    described.shape = ShapeOf(leaf, type);
    const Value value = {leaf};
    absl::Cord bytes;
    AppendValue(value, type, bytes);
    if (bytes.size() <= kMostBytesWhole && !(has_masks_ && common.is_masked))
      described.json = ShortJson(value, type);
    if (described.json.empty()) described.sha256 = Sha256(bytes);
  }

  const bool has_masks_;
  std::vector<ReleasedValue> values_;
};

}  // namespace

std::vector<ReleasedValue> DescribeRelease(const ir::Entry& entry, int stage,
                                           const SubroundResult& result, bool has_masks) {
  Describer describer(has_masks);
  const ir::Stage& code = entry.stages()[stage];
  const Leaf* next = result.partial.data();
  for (const ir::Expr& part : ir::PartsOfPartial(code)) {
    describer.Add(next, ir::Unplaced(part.type()),
                  {.from = Origin(part), .is_masked = ir::IsMasked(code, part)});
  }
  const std::vector<ir::Expr>& released = entry.traffic(stage).released;
  for (size_t i = 0; i < released.size(); ++i) {
    const Leaf all{.list = List::Of(result.released[i])};
    next = &all;
    describer.Add(next, ir::Type::Sequence(released[i].type().member()),
                  {.from = Origin(released[i]), .part = "each client"});
  }
  return std::move(describer).values();
}

}  // namespace tributary
