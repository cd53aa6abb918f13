#ifndef TRIBUTARY_TENSOR_AUTOGRAD_H_
#define TRIBUTARY_TENSOR_AUTOGRAD_H_

#include <functional>
#include <string>

#include "tensor/tensor.h"
#include "tensor/thread_state.h"

// Gradients of eager code. An op on a tensor that needs a gradient is recorded, whatever the
// tensor's kind, and a backward pass applies the derivative rules of the op table.
//
// Threads may run passes at once over graphs that share leaves, or that are kept.
namespace tributary {

struct BackwardOptions {
  // The gradient of the output. It may be left undefined if the output has a single element.
  Tensor gradient;
  // Unless this is set, the pass frees the graph as it goes, and a second pass is refused.
  bool keep_graph = false;
  // Records the pass, so that gradients have gradients. It keeps the graph too. A leaf then refers
  // to itself through grad() until ClearGrad, which Grad avoids.
  bool record = false;
};

// The gradient of `output` for each of `inputs`, which is zero for one that it does not depend on.
// It changes no grad().
Tensors Grad(const Tensor& output, const Tensors& inputs, const BackwardOptions& options = {});

// A function with a derivative of its own.
struct CustomFunction {
  // What `backward` sees of one call. Second derivatives treat `saved` as constant.
  struct Context {
    Tensors inputs;
    Tensors outputs;
    Tensors saved;
  };

  Tensors operator()(const Tensors& inputs, Caller caller = Caller::current()) const;

  std::string name;
  // Gives the outputs, and may add to `saved`. It is not recorded.
  std::function<Tensors(const Tensors& inputs, Tensors& saved)> forward;
  // Maps a gradient for each output to one for each input. An undefined tensor stands for zero.
  std::function<Tensors(const Context& context, const Tensors& gradients)> backward;
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_AUTOGRAD_H_
