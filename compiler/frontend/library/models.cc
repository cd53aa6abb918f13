#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/spelling.h"
#include "compiler/frontend/calls/op_call.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/onnx/model.h"

namespace tributary::frontend {
namespace {

using Mode = models::Model::Mode;
using ModelPtr = std::shared_ptr<const models::Model>;

const Entries& WeightEntries(const Object& weights) {
  if (const Entries* const entries = EntriesOf(weights)) return *entries;
  throw Error("type", "a model takes the dict of its weights first, not ", Describe(weights))
      .Help("call it as model(weights, x)");
}

// Inputs that are given by name follow the others, in the model's order.
Tensors Inputs(const models::Model& model, const Objects& positional, const Entries& named) {
  Tensors inputs;
  for (const Object& input : positional) inputs.push_back(ToArray(input, "a model's input"));
  if (named.keys.empty()) return inputs;
  std::vector<std::string> wanted;
  for (const models::Model::Port& port : model.inputs() | std::views::drop(inputs.size()))
    wanted.push_back(port.name);
  for (const Object& key : named.keys) {
    const std::string& name = key.As<Str>()->text;
    if (std::ranges::count(wanted, name) == 0)
      throw Error("call", "the model has no other input named '", name, "'",
                  DidYouMean(name, wanted));
  }
  for (const std::string& name : wanted) {
    const Object* const input = named.Find(Str{name});
    if (input == nullptr) throw Error("call", "the model also needs the input '", name, "'");
    inputs.push_back(ToArray(*input, "a model's input"));
  }
  return inputs;
}

models::Model::Result Apply(Interpreter& in, const models::Model& model, const Objects& a,
                            Mode mode, bool is_plain_call = false) {
  const Entries& entries = WeightEntries(a[0]);
  models::Weights weights;
  for (size_t i = 0; i < entries.keys.size(); ++i) {
    weights[RequireStr(entries.keys[i], "the name of a weight")] =
        RequireTensor(entries.values[i], "a weight");
  }
  const auto is_traced = [](const auto& weight) { return !weight.second.is_dense(); };
  if (is_plain_call && model.has_two_modes() && !model.has_fixed_draws() &&
      in.builder().derivatives() > 0 && !in.is_aside() && std::ranges::any_of(weights, is_traced) &&
      in.builder().location().known()) {
    in.world().Notice(absl::StrCat(in.builder().location().InProgram().ToString(),
                                   ": this model is differentiated in evaluation mode, so its "
                                   "dropout is off and its running statistics "
                                   "stay fixed; model.train(w, ...) runs it as in training, and "
                                   "tb.inference(model.train) as here"));
  }
  return model.Apply(in.builder(), weights, Inputs(model, *ItemsOf(a[1]), *EntriesOf(a[2])), mode,
                     [&in] { return in.NextKey(); });
}

Object Outputs(const Tensors& outputs) {
  if (outputs.size() == 1) return outputs[0];
  return Tuple{Objects(outputs.begin(), outputs.end())};
}

Object Train(Interpreter& in, const models::Model& model, const Objects& a) {
  const models::Model::Result result =
      Apply(in, model, a, in.phase().is_training ? Mode::kTraining : Mode::kEvaluation);
  if (!result.statistics.empty()) ++in.phase().statistics_moved;
  Entries updated = WeightEntries(a[0]);
  for (const auto& [name, value] : result.statistics) updated.Set(Str{name}, value);
  return Tuple{{Outputs(result.outputs), in.store().NewDict(std::move(updated))}};
}

template <bool kIsTraining>
Object InPhase(Interpreter& /*in*/, const Objects& a) {
  return Builtin{Signature::Parse(kIsTraining ? "training(*args, **keywords)"
                                              : "inference(*args, **keywords)"),
                 [function = a[0]](Interpreter& in, const Objects& given) {
                   const absl::Cleanup restore = [&in, was = in.phase().is_training] {
                     in.phase().is_training = was;
                   };
                   in.phase().is_training = kIsTraining;
                   return in.Call(function, Spread(given[0], given[1]));
                 }};
}

Builtin TrainMethod(const ModelPtr& model) {
  return {.signature = Signature::Parse("train(weights, /, *inputs, **named)"),
          .call = [model](Interpreter& in, const Objects& a) { return Train(in, *model, a); },
          .checkpointed =
              [model](Interpreter&) {
                return TrainMethod(std::make_shared<const models::Model>(model->Checkpointed()));
              }};
}

std::vector<std::string> Names(const Object& names) {
  std::vector<std::string> all;
  for (const Object& name : IsAbsent(names) ? Objects() : OneOrMany(names))
    all.push_back(RequireStr(name, "the name of a weight"));
  return all;
}

}  // namespace

Object ModelValue(Interpreter& in, const ModelPtr& model) {
  Entries weights;
  for (const models::Model::Initializer& each : model->initializers()) {
    if (each.is_weight()) weights.Set(Str{each.name}, each.value);
  }
  Namespace members;
  members.Add("weights", in.store().NewDict(std::move(weights)));
  members.Add("train", TrainMethod(model));
  return Builtin{
      .signature = Signature::Parse("model(weights, /, *inputs, **named)"),
      .call =
          [model](Interpreter& in, const Objects& a) {
            return Outputs(Apply(in, *model, a, Mode::kEvaluation, /*is_plain_call=*/true).outputs);
          },
      .attributes = std::make_shared<const Namespace>(std::move(members)),
      .checkpointed =
          [model](Interpreter& in) {
            return ModelValue(in, std::make_shared<const models::Model>(model->Checkpointed()));
          }};
}

void AddModels(Namespace& tb, const std::filesystem::path& folder) {
  tb.Define("inference(f)", InPhase<false>);
  tb.Define("training(f)", InPhase<true>);
  tb.Define("is_training()", [](Interpreter& in, const Objects&) -> Object {
    return Tensor::Bool(in.phase().is_training);
  });
  tb.Define("load_onnx(path, frozen=(), trainable=None, precision=None)",
            [folder](Interpreter& in, const Objects& a) {
              models::ModelOptions options{Names(a[1])};
              if (!IsAbsent(a[2])) options.trainable = Names(a[2]);
              if (!IsAbsent(a[3]))
                options.precision = models::PrecisionNamed(
                    a[3].As<Str>() ? a[3].As<Str>()->text : Name(RequireDType(a[3], "precision")));
              return ModelValue(in, std::make_shared<const models::Model>(
                                        folder / RequireStr(a[0], "the path of a model"), options));
            });
}

}  // namespace tributary::frontend
