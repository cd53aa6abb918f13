#include "compiler/onnx/model.h"

#include <fnmatch.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/escaping.h"
#include "base/spelling.h"
#include "compiler/ir/traced_values.h"
#include "compiler/onnx/graph.h"
#include "compiler/onnx/model_file.h"
#include "compiler/onnx/precision.h"
#include "compiler/onnx/torch/amendments.h"
#include "compiler/onnx/torch/checked.h"
#include "compiler/onnx/torch/module.h"

namespace tributary::models {
namespace {

using Role = Model::Initializer::Role;

Role RoleOfInput(const std::string& op, int input) {
  if (op == "BatchNormalization" && input >= 3) return Role::kStatistic;
  const bool is_setting = op == "Range" || (input >= 1 && (op == "Resize" || op == "Dropout")) ||
                          (input == 1 && op == "OneHot");
  return is_setting ? Role::kConstant : Role::kWeight;
}

// Infers the roles of initialisers from their uses, for a file that does not record them. One that
// is used in several ways is a plain weight, unless some use needs a constant.
std::map<std::string, Role> Roles(const onnx::GraphProto& graph) {
  std::map<std::string, Role> roles;
  ForEachNode(graph, [&](const onnx::NodeProto& node) {
    for (int i = 0; i < node.input_size(); ++i) {
      const Role use = RoleOfInput(node.op_type(), i);
      Role& role = roles.try_emplace(node.input(i), use).first->second;
      if (role != use && role != Role::kConstant)
        role = use == Role::kConstant ? use : Role::kWeight;
    }
  });
  return roles;
}

// From this many parameters on, a step's values would often not fit in memory beside the weights.
constexpr int64_t kRecomputingParameters = 500'000'000;

bool Matches(const std::string& pattern, const std::string& name) {
  return name == pattern || name.starts_with(pattern + ".") ||
         fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

// Returns whether the pattern names any weight.
bool CheckPattern(const std::string& pattern, const std::vector<Model::Initializer>& initializers) {
  std::vector<std::string> others;
  bool names_weight = false;
  for (const Model::Initializer& each : initializers) {
    if (Matches(pattern, each.name)) {
      names_weight |= each.is_weight();
    } else {
      others.push_back(each.name);
    }
  }
  if (others.size() < initializers.size()) return names_weight;
  throw Error("onnx", "no initialiser is named '", pattern, "'", DidYouMean(pattern, others))
      .Help("trib model lists them, and 'features.*' names all that start alike");
}

void Freeze(const ModelOptions& options, std::vector<Model::Initializer>& initializers) {
  for (const std::string& pattern : options.frozen) CheckPattern(pattern, initializers);
  for (const std::string& pattern : options.trainable.value_or(std::vector<std::string>())) {
    if (CheckPattern(pattern, initializers)) continue;
    throw Error("onnx", "'", pattern,
                "' cannot be trained, since the file has it as frozen or as a constant")
        .Help("set requires_grad on it in PyTorch, and save the model again");
  }
  for (Model::Initializer& each : initializers) {
    const auto names_it = [&each](const std::string& pattern) {
      return Matches(pattern, each.name);
    };
    if (each.is_weight() &&
        (std::ranges::any_of(options.frozen, names_it) ||
         (options.trainable && std::ranges::none_of(*options.trainable, names_it)))) {
      each.role = Role::kFrozen;
    }
  }
}

Tensor Copied(const Tensor& x) {
  Tensor copy = Tensor::Allocate(x.spec());
  std::ranges::copy(x.bytes(), copy.mutable_data<char>());
  return copy;
}

std::set<std::string> NamesOf(Role role, const std::vector<Model::Initializer>& initializers) {
  std::set<std::string> names;
  for (const Model::Initializer& each : initializers) {
    if (each.role == role) names.insert(each.name);
  }
  return names;
}

std::vector<const onnx::ValueInfoProto*> FreeInputs(const onnx::GraphProto& graph) {
  std::set<std::string> stored;
  for (const onnx::TensorProto& tensor : graph.initializer()) stored.insert(tensor.name());
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!stored.contains(input.name())) inputs.push_back(&input);
  }
  return inputs;
}

Model::Port PortOf(const onnx::ValueInfoProto& value) {
  if (!value.type().has_tensor_type())
    throw Error("onnx", "'", value.name(), "' is not a tensor, which inputs and outputs must be");
  const auto& dims = value.type().tensor_type().shape().dim();
  const std::string sizes = absl::StrJoin(dims, ",", [](std::string* out, const auto& dim) {
    *out += dim.has_dim_value()   ? absl::StrCat(dim.dim_value())
            : dim.has_dim_param() ? dim.dim_param()
                                  : "?";
  });
  return {value.name(), absl::StrCat(ToDType(value.type().tensor_type().elem_type()),
                                     dims.empty() ? "" : "[" + sizes + "]")};
}

// Checks `x` against a declared input, and returns it with the sizes that the model declares.
Tensor Admit(ir::Builder& builder, Tensor x, const onnx::ValueInfoProto& input) {
  const onnx::TypeProto::Tensor& type = input.type().tensor_type();
  const DType dtype = ToDType(type.elem_type());
  const bool differs_in_width = (Has16Bits(dtype) || Has16Bits(x.dtype())) &&
                                ComputedDType(dtype) == ComputedDType(x.dtype());
  if (differs_in_width || (x.weak() && PromotesTo(x.dtype(), dtype))) x = Cast(x, dtype, false);
  const std::string wanted = absl::StrCat("the input '", input.name(), "' is ", PortOf(input).type);
  if (x.dtype() != dtype || x.spec().ragged_depth > 0 ||
      (type.has_shape() && x.rank() != type.shape().dim_size())) {
    throw Error("type", wanted, ", but got ", x.spec());
  }
  const std::string advice = "export the model with that dimension dynamic";
  Shape shape = ShapeOf(x);
  for (int i = 0; i < type.shape().dim_size(); ++i) {
    const int64_t size = type.shape().dim(i).dim_value();
    if (size <= 0) continue;
    if (!Unify(x.dims()[i], size))
      throw Error("shape", wanted, ", but got ", x.spec()).Help("change the input, or ", advice);
    ir::Require(builder, Equal(shape[i], size),
                absl::StrCat(wanted, ", but got another size along axis ", i, "; ", advice));
    shape[i] = size;
  }
  return ExpectShape(x, shape);
}

Amendments AmendForBothModes(const onnx::GraphProto& graph) {
  Amendments amendments = torch::Gradients(graph);
  amendments.merge(torch::Dropouts(graph));
  return amendments;
}

// Checks the graph for training, and returns the amendments of both graphs.
Amendments PrepareChecked(onnx::ModelProto& model, int opset) {
  torch::NameStatistics(*model.mutable_graph());
  Amendments amendments = torch::Gradients(model.graph());
  if (model.training_info().empty()) return amendments;
  onnx::GraphProto& training = *model.mutable_training_info(0)->mutable_algorithm();
  CheckOps(training, opset);
  if (training.output_size() !=
      model.graph().output_size() + model.training_info(0).update_binding_size())
    throw Error("onnx", "its graphs for training and for evaluation have different outputs");
  torch::NameStatistics(training);
  amendments.merge(torch::Gradients(training));
  return amendments;
}

// Moves the new buffers from the end of a training graph's `outputs` into `statistics`.
void TakeBuffers(const onnx::TrainingInfoProto& training, Tensors& outputs, Weights& statistics) {
  for (const onnx::StringStringEntryProto& binding :
       training.update_binding() | std::views::reverse) {
    if (const auto kept = statistics.find(binding.key()); kept != statistics.end())
      kept->second = ExpectShape(StopGradient(outputs.back()), kept->second.dims());
    outputs.pop_back();
  }
}

// Says which model an error is about.
template <typename Function>
auto InModel(const std::string& name, const Function& function) {
  try {
    return function();
  } catch (Error& error) {
    error.Prefix(name + ": ");
    throw;
  }
}

}  // namespace

Model::Model(const std::filesystem::path& path, const ModelOptions& options)
    : name_(path.filename()) {
  Load(ReadModel(path), options);
}

Model::Model(std::string name, std::string_view bytes, Weights elements,
             const ModelOptions& options)
    : name_(std::move(name)) {
  Load({ParseModel(bytes, name_), std::move(elements)}, options);
}

void Model::Load(ModelFile file, const ModelOptions& options) {
  has_frozen_ = !options.frozen.empty() || options.trainable;
  const auto proto = std::make_shared<onnx::ModelProto>(std::move(file.proto));
  proto_ = proto;
  InModel(name_, [&] {
    Modernise(*proto);
    onnx::GraphProto& graph = *proto->mutable_graph();
    const int opset = StandardOpset(proto->opset_import());
    CheckOps(graph, opset);
    if (!graph.sparse_initializer().empty())
      throw Error("onnx", "sparse initialisers are not supported");
    inputs();
    outputs();
    is_checked_ = torch::IsChecked(*proto);
    const std::optional<torch::Module> module =
        is_checked_ ? std::nullopt : torch::Module::Of(graph);
    std::map<std::string, Role> roles = Roles(graph);
    for (onnx::TensorProto& stored : *graph.mutable_initializer()) {
      Tensor value = file.Take(stored);
      const DType dtype = value.dtype();
      const Role role = is_checked_ ? torch::StatedRole(stored)
                        : module    ? module->RoleOf(stored.name())
                                    : roles[stored.name()];
      initializers_.push_back(
          {stored.name(), std::move(value), IsFloating(dtype) ? role : Role::kConstant, dtype});
    }
    Freeze(options, initializers_);
    amendments_ = std::make_shared<const Amendments>(is_checked_ ? PrepareChecked(*proto, opset)
                                                                 : AmendForBothModes(graph));
    const bool has_statistics = !NamesOf(Role::kStatistic, initializers_).empty();
    has_two_modes_ = has_statistics ||
                     (is_checked_ ? !proto->training_info().empty() : torch::HasDropout(graph));
    if (!is_checked_) {
      obstacle_ = module ? module->FindObstacle(NamesOf(Role::kWeight, initializers_))
                         : torch::FindMissingMetadata(*proto);
    }
    if (module && has_statistics) obstacle_to_training_mode_ = module->FindObstacleToTrainingMode();
    precision_ = options.precision.value_or(StatedPrecision(*proto));
    if (options.precision || Has16Bits(precision_)) SetPrecision(precision_, *proto, initializers_);
    ArrangeStorage(file);
    if (torch::AsksForCheckpoints(*proto)) recomputation_ = Recomputation::kAll;
  });
}

// Only an asset stays mapped, since only an asset notices if its file is written to.
void Model::ArrangeStorage(const ModelFile& file) {
  int64_t parameters = 0, large_bytes = 0, frozen_bytes = 0;
  for (const Initializer& each : initializers_) {
    parameters += each.value.size();
    const int64_t bytes = Asset::IsLarge(each.value) ? std::ssize(each.value.bytes()) : 0;
    large_bytes += bytes;
    frozen_bytes += each.role == Role::kFrozen ? bytes : 0;
  }
  reads_in_place_ = large_bytes > Asset::kMostInlineBytes || Has16Bits(precision_);
  if (parameters >= kRecomputingParameters) recomputation_ = Recomputation::kAllButProducts;
  for (Initializer& each : initializers_) {
    if (each.is_weight()) each.value = Converted(each.value, ComputedDType(each.dtype));
    const auto source = file.sources.find(each.name);
    const bool is_mapped = source != file.sources.end() && !each.value.IsUnique();
    if (each.role == Role::kFrozen && Asset::IsLarge(each.value) &&
        frozen_bytes > Asset::kMostInlineBytes) {
      each.asset = std::make_shared<Asset>(
          each.value, is_mapped ? std::optional(source->second) : std::nullopt);
    } else if (is_mapped) {
      each.value = Copied(each.value);
    }
  }
}

Model Model::Checkpointed() const {
  Model checkpointed = *this;
  checkpointed.recomputation_ = Recomputation::kAll;
  return checkpointed;
}

ModelBytes Model::Encode(const Weights& weights, const std::filesystem::path& destination) const {
  ModelFile file{*proto_};
  for (const Initializer& each : initializers_)
    file.elements[each.name] = Converted(each.value, each.dtype);
  return models::Encode(std::move(file), weights, name_, destination);
}

Model Model::WithFixedDraws() const {
  Model fixed = *this;
  fixed.has_fixed_draws_ = true;
  return fixed;
}

std::vector<Model::Port> Model::inputs() const {
  std::vector<Port> ports;
  for (const onnx::ValueInfoProto* input : FreeInputs(proto_->graph()))
    ports.push_back(PortOf(*input));
  return ports;
}

std::vector<Model::Port> Model::outputs() const {
  std::vector<Port> ports;
  for (const onnx::ValueInfoProto& output : proto_->graph().output())
    ports.push_back(PortOf(output));
  return ports;
}

void Model::CheckWeights(const Weights& weights) const {
  Weights unused = weights;
  for (const Initializer& each : initializers_) {
    if (!each.is_weight()) continue;
    const auto given = unused.extract(each.name);
    if (given.empty()) throw Error("type", "the weights lack '", each.name, "'");
    if (!Join(given.mapped().spec(), each.value.spec()) ||
        given.mapped().dtype() != each.value.dtype() ||
        !CanUnify(given.mapped().dims(), each.value.dims())) {
      throw Error("type", "the weight '", each.name, "' is ", each.value.spec(), ", but got ",
                  given.mapped().spec());
    }
  }
  if (!unused.empty())
    throw Error("type", "'", unused.begin()->first, "' is not one of its weights, or is frozen");
}

void Model::CheckTrainable(const Weights& weights, Mode mode) const {
  const std::optional<Obstacle>& obstacle =
      obstacle_ || mode == Mode::kEvaluation ? obstacle_ : obstacle_to_training_mode_;
  // A model may serve as a fixed part of another, unless it has no weights only because all of
  // them were folded.
  const bool is_fixed =
      weights.empty()
          ? has_frozen_
          : std::ranges::all_of(weights, [](const auto& w) { return w.second.is_dense(); });
  if (!obstacle || is_fixed) return;
  throw Error("onnx", "this file would not train as its module does: ",
              WithoutControls(obstacle->cause, ""))
      .Help(obstacle->remedy);
}

Model::Result Model::Apply(ir::Builder& builder, const Weights& weights, const Tensors& inputs,
                           Mode mode, const std::function<Key()>& next_key) const {
  return InModel(name_, [&] {
    CheckWeights(weights);
    if (mode == Mode::kTraining || builder.derivatives() > 0) CheckTrainable(weights, mode);
    const std::vector<const onnx::ValueInfoProto*> declared = FreeInputs(proto_->graph());
    if (inputs.size() != declared.size()) {
      throw Error("call", "it takes its weights and ", Count(std::ssize(declared), "input"),
                  ", but got ", inputs.size());
    }
    Application application{builder,
                            next_key,
                            mode == Mode::kTraining,
                            *amendments_,
                            weights,
                            {},
                            is_checked_,
                            has_fixed_draws_,
                            precision_,
                            recomputation_,
                            name_,
                            std::make_shared<const Location>(builder.location())};
    Bindings bindings;
    for (size_t i = 0; i < inputs.size(); ++i)
      bindings[declared[i]->name()] = {Admit(builder, inputs[i], *declared[i])};
    if (is_checked_) torch::CheckLengths(builder, inputs, declared);
    for (const Initializer& each : initializers_) {
      Operand& operand = bindings[each.name];
      Tensor& value = operand.tensor;
      value = each.is_weight() ? ExpectShape(weights.at(each.name), each.value.dims()) : each.value;
      // Outside a computation, the result is wanted at once.
      if (each.asset && builder.in_scope()) value = ir::ToTensor(ir::MakeAsset(each.asset));
      if (each.role == Role::kWeight) value = AsType(value, each.dtype);
      if (reads_in_place_ && value.rank() >= 2 && IsFloating(value.dtype())) operand.stored = value;
      if (each.role != Role::kStatistic) continue;
      value = StopGradient(value);
      application.statistics[each.name] = value;
    }
    const Weights before = application.statistics;
    const onnx::TrainingInfoProto* const training =
        is_checked_ && mode == Mode::kTraining && !proto_->training_info().empty()
            ? &proto_->training_info(0)
            : nullptr;
    Result result{Evaluate(training ? training->algorithm() : proto_->graph(),
                           StandardOpset(proto_->opset_import()), std::move(bindings), application),
                  std::move(application.statistics)};
    if (training != nullptr) TakeBuffers(*training, result.outputs, result.statistics);
    std::erase_if(result.statistics,
                  [&](const auto& entry) { return entry.second.Is(before.at(entry.first)); });
    return result;
  });
}

}  // namespace tributary::models
