#include "executors/executable.h"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "compiler/disclosure/row_flow.h"
#include "compiler/ir/blocks.h"
#include "compiler/ir/secrets.h"
#include "compiler/mergeable/levels.h"
#include "secure/sharing/storage.h"

namespace tributary {
namespace {

// The variables that some part of `entry` takes from another.
ir::ExprSet SharedVariables(const ir::Entry& entry) {
  ir::ExprSet shared;
  const auto add = [&shared](const std::vector<ir::Expr>& variables) {
    shared.insert(variables.begin(), variables.end());
  };
  for (size_t i = 0; i < entry.stages().size(); ++i) {
    const ir::Stage& stage = entry.stages()[i];
    add(ir::FreeVariables(stage.prepare));
    add(entry.traffic(i).sent);
    add(ir::FreeVariables(stage.merge));
    add(ir::FreeVariables(stage.after_merge));
  }
  add(ir::FreeVariables(entry.finish()));
  add(ir::FreeVariables(entry.result()));
  return shared;
}

FederatedBlock ServerBlock(const std::vector<ir::Binding>& bindings, const ir::ExprSet& shared) {
  std::vector<ir::Expr> outputs;
  for (const ir::Binding& binding : bindings) {
    for (const ir::Expr& variable : ir::Leaves(binding.pattern)) {
      if (shared.contains(variable)) outputs.push_back(variable);
    }
  }
  return {bindings, std::move(outputs)};
}

FederatedBlock FinishBlock(const ir::Entry& entry) {
  std::vector<ir::Binding> bindings = entry.finish();
  std::vector<ir::Expr> outputs;
  for (const ir::Expr& leaf : ir::Leaves(entry.result())) {
    if (ir::IsPerClient(leaf)) continue;
    outputs.push_back(leaf.As<ir::Reference>() ? leaf : ir::MakeReference("", leaf.type()));
    if (outputs.back() != leaf) bindings.push_back({outputs.back(), leaf});
  }
  return {bindings, std::move(outputs)};
}

void FindSpentVariables(ExecutableEntry& entry) {
  ir::ExprSet seen(entry.finish.server_inputs().begin(), entry.finish.server_inputs().end());
  seen.insert(entry.finish.outputs().begin(), entry.finish.outputs().end());
  for (ExecutableStage& stage : entry.stages | std::views::reverse) {
    for (const std::vector<ir::Expr>* const read :
         {&stage.prepare.server_inputs(), &stage.up_to_merge.server_inputs(),
          &stage.up_to_merge.client_inputs(), &stage.merge.captures(),
          &stage.after_merge.server_inputs()}) {
      std::ranges::copy_if(
          *read, std::back_inserter(stage.spent),
          [&seen](const ir::Expr& variable) { return seen.insert(variable).second; });
    }
  }
}

bool MergesAnywhere(const ir::Stage& stage) {
  const ir::Node& merge = stage.merge.node();
  const std::vector<ir::Type> partial = ir::Leaves(stage.partial.type().member());
  const auto is_asset = [](const ir::Expr& node) {
    return ir::IsData(node, ir::Data::Source::kAsset);
  };
  const auto is_alike = [](const ir::Type& a, const ir::Type& b) {
    return a.is_tensor() && b.is_tensor() && a.spec().dtype == b.spec().dtype &&
           a.spec().dims == b.spec().dims;
  };
  return ir::StaticBytes(stage.partial.type().member()) &&
         std::ranges::equal(partial, ir::Leaves(merge.type.result()), is_alike) &&
         !merge.has_effect && !merge.can_fail && ir::FreeVariables(stage.merge).empty() &&
         !ir::Contains(stage.merge, is_asset);
}

ExecutableEntry Prepare(const ir::Entry& entry) {
  const ir::ExprSet shared = SharedVariables(entry);
  std::vector<ExecutableStage> stages;
  int deliveries = 0;
  for (size_t i = 0; i < entry.stages().size(); ++i) {
    const ir::Stage& stage = entry.stages()[i];
    const ir::Traffic& traffic = entry.traffic(i);
    std::vector<ir::Expr> outputs = {stage.partial};
    outputs.insert(outputs.end(), traffic.released.begin(), traffic.released.end());
    outputs.insert(outputs.end(), traffic.stored.begin(), traffic.stored.end());
    outputs.insert(outputs.end(), traffic.kept.begin(), traffic.kept.end());
    const bool merges_anywhere = !traffic.is_joint && MergesAnywhere(stage);
    stages.push_back({ServerBlock(stage.prepare, shared),
                      FederatedBlock(stage.up_to_merge, std::move(outputs), &deliveries),
                      LocalFunction(stage.merge), ServerBlock(stage.after_merge, shared),
                      merges_anywhere,
                      merges_anywhere ? LargeSums::Find(stage.merge) : std::nullopt});
  }
  ExecutableEntry prepared{entry, std::move(stages), FinishBlock(entry)};
  FindSpentVariables(prepared);
  return prepared;
}

ir::Type ClientPart(const ir::Type& state) {
  if (ir::IsPerClient(state)) return state.is_placed() ? state.member() : ir::SharesOf(state);
  if (!state.is_struct()) return ir::Type::Struct({});
  std::vector<ir::Type> parts;
  for (const ir::Type& element : state.elements()) parts.push_back(ClientPart(element));
  return ir::Type::Struct(std::move(parts), state.names());
}

}  // namespace

void ExecutableStage::Release() const {
  prepare.Release();
  up_to_merge.Release();
  merge.Release();
  after_merge.Release();
}

Value ExecutableStage::Merge(Value left, Value right, int64_t first, Context context,
                             std::span<const Value> captures) const {
  std::ranges::move(right, std::back_inserter(left));
  for (const Value& capture : captures) Append(left, capture);
  context.merge = first;
  return merge.Call(std::move(left), context);
}

bool TakesState(const ir::Entry& entry) {
  return entry.name() == Program::kStep || entry.name() == Program::kEvaluate;
}

bool Executable::has_secure_sums() const {
  for (const ir::Entry& entry : program_.entries()) {
    for (size_t stage = 0; stage < entry.stages().size(); ++stage) {
      if (entry.traffic(stage).is_masked) return true;
    }
  }
  return false;
}

absl::StatusOr<std::shared_ptr<const Executable>> Executable::Create(Program program) {
  return Catch(kRefused, [&] {
    return std::shared_ptr<const Executable>(new Executable(std::move(program)));
  });
}

Executable::Executable(Program program) : program_(std::move(program)) {
  has_parties_ = program_.uses_secrets();
  for (const ir::Entry& entry : program_.entries()) {
    for (const auto& [name, pattern] : entry.parameters())
      has_parties_ |= pattern.type().Contains(ir::Placement::kParty);
    entries_.push_back(Prepare(entry));
    for (const auto& parameter : std::span(entry.parameters()).subspan(TakesState(entry)))
      AddDataset(parameter);
    if (TakesState(entry)) AddClientState(entry);
    AddSummedDatasets(entry);
  }
}

void Executable::AddSummedDatasets(const ir::Entry& entry) {
  auto stage = entries_.back().stages.begin();
  for (const auto& parameters : ir::FindSummedParameters(entry)) {
    for (const ir::Entry::Parameter* parameter : parameters) {
      if (const int dataset = DatasetOf(parameter->pattern); dataset >= 0)
        stage->summed_datasets.push_back(dataset);
    }
    ++stage;
  }
}

void Executable::AddClientState(const ir::Entry& entry) {
  const ir::Expr& state = entry.parameters()[0].pattern;
  size_t first = 0;
  for (const ir::Expr& variable : ir::Leaves(state)) {
    if (!ir::IsPerClient(variable)) continue;
    const size_t leaves = ir::Leaves(ir::Unplaced(variable.type())).size();
    state_parts_[variable] = {std::exchange(first, first + leaves), leaves};
    if (entry.name() != Program::kStep || client_state_) continue;
    client_state_ = ClientPart(state.type());
    has_secret_state_ = state.type().has_secret();
    if (has_secret_state_) {
      client_state_ = ir::Type::Struct(
          {*client_state_, ir::Type::Tensor({DType::kInt64, {kUnknown}})}, {"state", "sharing"});
    }
  }
  for (ExecutableStage& stage : entries_.back().stages) {
    const bool stores = !entry.traffic(&stage - entries_.back().stages.data()).stored.empty();
    stage.reads_state =
        stores || std::ranges::any_of(stage.up_to_merge.client_inputs(),
                                      [this](const auto& x) { return IsClientState(x); });
  }
}

Value Executable::PartOfState(const ir::Expr& variable, const Value& state) const {
  const auto [first, leaves] = state_parts_.at(variable);
  const std::span part = std::span(state).subspan(first, leaves);
  if (!variable.type().has_secret()) return {part.begin(), part.end()};
  const std::span mark = state.back().tensor.values<int64_t>();
  const bool is_finite = kMarkSize + first < mark.size() && mark[kMarkSize + first] == 0;
  return {{secret::Restore({part[0].tensor, !is_finite}, variable.type().spec().dtype)}};
}

void Executable::AddDataset(const ir::Entry::Parameter& parameter) {
  if (!ir::IsPerClient(parameter.pattern)) return;
  const ir::Type& rows = parameter.pattern.type().member();
  if (!rows.is_struct() || rows.elements().empty()) return;
  std::vector<Field> fields;
  for (size_t i = 0; i < rows.elements().size(); ++i) {
    if (!rows.elements()[i].is_tensor() || rows.names()[i].empty()) return;
    fields.push_back({rows.names()[i], rows.elements()[i].spec()});
  }
  const std::string& party = parameter.pattern.type().party();
  const auto same = std::ranges::find_if(datasets_, [&](const DatasetParameter& known) {
    return known.name == parameter.name && known.type == rows && known.party == party;
  });
  dataset_of_.emplace(parameter.pattern, same - datasets_.begin());
  if (same == datasets_.end())
    datasets_.push_back({parameter.name, rows, std::move(fields), party});
}

const ExecutableEntry* Executable::Find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, [](const ExecutableEntry& entry) {
    return std::string_view(entry.source.name());
  });
  return found == entries_.end() ? nullptr : &*found;
}

int Executable::DatasetOf(const ir::Expr& variable) const {
  const auto found = dataset_of_.find(variable);
  return found == dataset_of_.end() ? -1 : found->second;
}

}  // namespace tributary
