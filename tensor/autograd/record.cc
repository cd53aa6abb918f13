#include "tensor/autograd/record.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/spelling.h"
#include "tensor/autograd/derivative.h"
#include "tensor/autograd/graph.h"
#include "tensor/core_functions.h"

namespace tributary {
namespace {

bool IsRecorded(const Tensors& operands) {
  return IsRecording() && std::ranges::any_of(operands, &Tensor::requires_grad);
}

Tensors CustomGradients(const CustomFunction& function, const Tensors& saved,
                        const autograd::RuleInput& input) {
  Tensors given = input.gradients;
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i].defined()) given[i] = Tensor(given[i]).Unshared();
    if (!given[i].defined() && IsFloating(input.results[i].dtype()))
      given[i] = ZerosLike(input.results[i]);
  }
  const std::string source = "the backward function of " + function.name;
  CustomFunction::Context context{input.operands, input.results, saved};
  // The rule gets handles of its own, so that a change in place does not reach a later pass.
  for (Tensors* const list : {&context.inputs, &context.outputs, &context.saved}) {
    for (Tensor& x : *list) x = std::move(x).Unshared();
  }
  Tensors gradients = function.backward(context, given);
  if (gradients.size() != input.operands.size()) {
    throw Error("autograd", source, " gives ", Count(std::ssize(gradients), "gradient"), " for ",
                Count(std::ssize(input.operands), "input"));
  }
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (input.wanted[i] && gradients[i].defined())
      gradients[i] = autograd::AsGradientOf(input.operands[i], gradients[i], source);
  }
  return gradients;
}

}  // namespace

Tensor autograd::Record(const Op& op, const Tensors& operands, const Attributes& attributes,
                        const Tensor& result) {
  if (!IsRecorded(operands) || !IsFloating(result.dtype()) || op.primitive->traits.stops_gradient)
    return result.requires_grad() ? result.Detach() : result;
  if (op.primitive->pullback == nullptr && !op.primitive->piecewise_constant) {
    throw Error("no-derivative", op.name(), " has no derivative, but its argument needs a gradient")
        .Help("detach the argument with Detach(), or give a rule with a CustomFunction");
  }
  return Attach(operands, {result}, [&op, attributes](const RuleInput& input) {
    Tensors gradients(input.operands.size());
    for (int i = 0; i < std::ssize(gradients); ++i) {
      if (!input.wanted[i] || op.primitive->piecewise_constant) continue;
      gradients[i] =
          PullBack(op, {input.operands, attributes, input.results[0]}, i, input.gradients[0]);
    }
    return gradients;
  })[0];
}

Tensor autograd::Alias(const Tensor& x) {
  return Attach({x}, {x}, [](const RuleInput& input) { return input.gradients; })[0];
}

Tensors autograd::RecordByDefinition(const BoundOp& call, Tensors results) {
  const BoundOp emptied = call.Map([](const Tensor&) { return Tensor(); });
  return Attach(call.tensors(), std::move(results), [emptied](const RuleInput& input) {
    const BackwardOptions options{.record = IsRecording()};
    const RecordingGuard recording(true);
    Tensors inputs = input.operands;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (input.wanted[i]) inputs[i] = Alias(inputs[i]);
    }
    Tensors wanted = inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!input.wanted[i]) wanted[i] = inputs[i].Detach();
    }
    return RunBackward(emptied.With(inputs).Define(), input.gradients, &wanted, options);
  });
}

Tensors CustomFunction::operator()(const Tensors& inputs, Caller caller) const {
  if (!forward || !backward)
    throw Error("autograd", name, " needs both a forward and a backward function");
  Tensors saved;
  Tensors outputs;
  {
    const NoGrad no_grad;
    Tensors constants;
    constants.reserve(inputs.size());
    for (const Tensor& input : inputs) constants.push_back(input.Detach());
    outputs = forward(constants, saved);
  }
  for (Tensors* const list : {&saved, &outputs}) {
    for (Tensor& x : *list) x = x.Detach();
  }
  if (!IsRecorded(inputs)) return outputs;
  const CalledFrom from(caller);
  return autograd::Attach(
      inputs, std::move(outputs),
      [function = *this, saved = std::move(saved)](const autograd::RuleInput& input) {
        return CustomGradients(function, saved, input);
      });
}

}  // namespace tributary
