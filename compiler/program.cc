#include "compiler/program.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "base/error.h"
#include "base/options.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "compiler/disclosure/row_flow.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/assignability.h"
#include "tensor/storage/format.h"

namespace tributary {
namespace {

constexpr const char* kSecretStateHelp =
    "a part of the state is secret from the start, or never: have initialize return it as "
    "tb.secret.share(x), or have step reveal it";

void CheckInRange(const Program::Parameter& parameter, const Tensor& value) {
  const auto number = value.As<long double>();
  if (number >= parameter.low.As<long double>() && number <= parameter.high.As<long double>())
    return;
  const auto text = [](const Tensor& x) { return FormatElements(x.spec(), x.data(), ""); };
  throw Error("param", parameter.name, " is ", text(value), ", outside its range from ",
              text(parameter.low), " to ", text(parameter.high));
}

// A value that is equal at all clients may usually stand for a per-client value. In the state it
// may not, because the server stores the first kind and each client stores the second.
void CheckHolders(const ir::Type& state, const ir::Type& other, const char* use) {
  const auto is_per_client = [](const ir::Type& leaf) { return ir::IsPerClient(leaf); };
  if (std::ranges::equal(ir::Leaves(state), ir::Leaves(other), {}, is_per_client, is_per_client))
    return;
  throw Error("state-type", "the state is ", state, ", but ", use, " ", other)
      .Help(state.has_secret() || other.has_secret()
                ? kSecretStateHelp
                : "make each client's own part with tb.federated_eval or tb.federated_map");
}

Assets AssetsIn(const std::vector<ir::Expr>& code) {
  Assets assets;
  absl::flat_hash_set<const Asset*> seen;
  for (const ir::Expr& part : code) {
    ir::Visit(part, [&](const ir::Expr& node) {
      const auto* data = node.As<ir::Data>();
      if (data != nullptr && data->asset && seen.insert(data->asset.get()).second)
        assets.push_back(data->asset);
    });
  }
  return assets;
}

}  // namespace

Program::Program(std::vector<ir::Entry> entries, std::vector<Parameter> parameters,
                 std::vector<Declaration> computations, bool declares_cells)
    : entries_(std::move(entries)),
      parameters_(std::move(parameters)),
      computations_(std::move(computations)),
      declares_cells_(declares_cells) {
  for (const ir::Entry& entry : entries_) {
    if (!IsEntryPoint(entry.name()) || Find(entry.name()) != &entry) {
      throw Error("entry-point", "'", entry.name(), "' is repeated, or is not an entry point");
    }
  }
  if (!entries_.empty() && Find(kMain) == nullptr) {
    CheckProcess();
  } else if (entries_.size() > 1) {
    throw Error("entry-point", "a program has either main, or initialize and step, but not both");
  }
  CheckParameters();
  FindAssets();
  ir::CheckPrivateSums(entries_);
}

bool Program::IsEntryPoint(std::string_view name) {
  return name == kMain || name == kInitialize || name == kStep || name == kEvaluate;
}

const ir::Entry* Program::Find(std::string_view name) const {
  const auto found = std::ranges::find(entries_, name, &ir::Entry::name);
  return found == entries_.end() ? nullptr : &*found;
}

bool Program::uses_secrets() const {
  return std::ranges::any_of(entries_, [](const ir::Entry& entry) {
    for (size_t stage = 0; stage < entry.stages().size(); ++stage) {
      if (entry.traffic(stage).is_joint) return true;
    }
    return false;
  });
}

void Program::CheckProcess() const {
  const ir::Entry* const initialize = Find(kInitialize);
  const ir::Entry* const step = Find(kStep);
  if (initialize == nullptr || step == nullptr) {
    throw Error("entry-point", "a process needs a computation named ", step ? kInitialize : kStep)
        .Help("mark it with @tb.computation");
  }
  for (const ir::Entry* entry : {step, Find(kEvaluate)}) {
    if (entry != nullptr && entry->parameters().empty()) {
      throw Error("entry-point", entry->name(), " must take the state as its first parameter");
    }
  }
  const ir::Type& state = step->parameters()[0].pattern.type();
  ir::CheckAssignable(state, initialize->result().type(), "state-type",
                      "step must accept the state that initialize returns");
  CheckHolders(state, initialize->result().type(), "initialize returns");
  CheckStepResult(state, step->result().type());
  if (const ir::Entry* const evaluate = Find(kEvaluate)) {
    const ir::Type& taken = evaluate->parameters()[0].pattern.type();
    ir::CheckAssignable(taken, state, "state-type", "evaluate must accept the state");
    CheckHolders(state, taken, "evaluate takes");
  }
}

void Program::CheckParameters() const {
  absl::flat_hash_map<std::string_view, DType> dtypes;
  for (const Parameter& parameter : parameters_) {
    const TensorSpec& spec = parameter.default_value.spec();
    if (!spec.weak || parameter.low.spec() != spec || parameter.high.spec() != spec ||
        !dtypes.emplace(parameter.name, spec.dtype).second) {
      throw Error("param", parameter.name, " is repeated, or its range is not of its type");
    }
    CheckInRange(parameter, parameter.default_value);
  }
  for (const ir::Entry& entry : entries_) {
    ir::Visit(entry.AsLambda(), [&](const ir::Expr& node) {
      const auto* data = node.As<ir::Data>();
      if (data == nullptr || data->source != ir::Data::Source::kParameter) return;
      const auto declared = dtypes.find(data->name);
      if (declared == dtypes.end() || declared->second != node.type().spec().dtype) {
        throw Error("param", data->name, " is not declared as ", node.type());
      }
    });
  }
}

void Program::FindAssets() {
  std::vector<ir::Expr> all, of_clients;
  for (const ir::Entry& entry : entries_) {
    all.push_back(entry.AsLambda());
    for (const ir::Stage& stage : entry.stages()) {
      of_clients.push_back(stage.merge);
      for (const ir::Binding& binding : stage.up_to_merge) of_clients.push_back(binding.value);
    }
  }
  assets_ = AssetsIn(all);
  if (!assets_.empty()) assets_of_clients_ = AssetsIn(of_clients);
}

void Program::SetAssetFolder(const std::filesystem::path& folder) const {
  for (const std::shared_ptr<Asset>& asset : assets_) asset->SetFile(folder / asset->sha256());
}

absl::Status Program::LoadAssets() const {
  for (const std::shared_ptr<Asset>& asset : assets_) TRIB_RETURN_IF_ERROR(asset->Load());
  return absl::OkStatus();
}

absl::StatusOr<std::map<std::string, Tensor>> Program::ResolveParameters(
    const Settings& settings) const {
  return Catch(kRefused, [&] {
    std::vector<std::string> names;
    std::map<std::string, Tensor> values;
    for (const Parameter& parameter : parameters_) {
      const auto given = settings.find(parameter.name);
      names.push_back(parameter.name);
      values[parameter.name] = given == settings.end() ? parameter.default_value
                                                       : ParseSetting(parameter.name, given->second,
                                                                      parameter.low.dtype());
      CheckInRange(parameter, values[parameter.name]);
    }
    for (const auto& [name, text] : settings) {
      if (std::ranges::count(names, name) > 0) continue;
      throw Error("param", Option("set", name),
                  ": a compiled program has no such run-time parameter", DidYouMean(name, names))
          .Help("a tb.param without a range is compiled in: give ", Option("set"),
                " to trib compile");
    }
    return values;
  });
}

void CheckStepResult(const ir::Type& state, const ir::Type& result) {
  if (!result.is_struct() || result.elements().size() != 2) {
    throw Error("state-type", "step must return the next state and its metrics, not ", result)
        .Help("return state, {} if there are no metrics");
  }
  try {
    ir::CheckAssignable(state, result.elements()[0], "state-type",
                        "step must return a state of the type that it was given");
  } catch (Error& error) {
    const auto secrets = [](const ir::Type& type) {
      return std::ranges::count_if(ir::Leaves(type), &ir::Type::has_secret);
    };
    if (secrets(result.elements()[0]) > secrets(state))
      throw std::move(error).Help(kSecretStateHelp);
    throw std::move(error).Help(
        "a placed int or float is a 64-bit array, which widens the float32 it meets: use it as "
        "int(x) or float(x). Otherwise convert with tb.astype, or annotate what initialize "
        "returns");
  }
  CheckHolders(state, result.elements()[0], "step returns");
}

Tensor ParseSetting(const std::string& name, const std::string& text, DType dtype) {
  if (dtype == DType::kString) return Tensor::Scalar(text);
  if (bool flag = false; dtype == DType::kBool && absl::SimpleAtob(text, &flag)) {
    return Tensor::Bool(flag);
  }
  if (int64_t integer = 0; dtype == DType::kInt64 && absl::SimpleAtoi(text, &integer))
    return integer;
  const bool is_decimal = text.find_first_of("xX") == std::string::npos;
  if (double real = 0; dtype == DType::kFloat64 && is_decimal && absl::SimpleAtod(text, &real))
    return real;
  const char* const wanted = dtype == DType::kBool    ? "true or false"
                             : dtype == DType::kInt64 ? "an integer"
                                                      : "a number";
  throw Error("param", Option("set", name + "=" + text), ": its default is ", wanted,
              ", so it must be too");
}

}  // namespace tributary
