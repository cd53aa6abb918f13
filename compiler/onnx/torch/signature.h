#ifndef TRIBUTARY_COMPILER_ONNX_TORCH_SIGNATURE_H_
#define TRIBUTARY_COMPILER_ONNX_TORCH_SIGNATURE_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "onnx/onnx_pb.h"

namespace tributary::models::torch {

// The inputs and outputs of the exported module, before the exporter dropped or optimised any.
struct Signature {
  // Returns nothing if the graph records no signature.
  static std::optional<Signature> Of(const onnx::GraphProto& graph);

  // Maps the name by which calls refer to each input to its name in the module. A tensor of the
  // module has an initialiser of that name. An argument of `forward` maps to "".
  std::map<std::string, std::string> placeholders;
  // These sets hold names as the module has them.
  std::set<std::string> parameters;
  std::set<std::string> constants;  // Buffers, and tensors that are plain attributes.
  std::set<std::string> mutated;    // Those that `forward` changes in place.
  // The calls that give the module's results.
  std::vector<std::string> results;
};

}  // namespace tributary::models::torch

#endif  // TRIBUTARY_COMPILER_ONNX_TORCH_SIGNATURE_H_
