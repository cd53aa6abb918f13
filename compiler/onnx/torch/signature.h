#ifndef TRIBUTARY_COMPILER_ONNX_TORCH_SIGNATURE_H_
#define TRIBUTARY_COMPILER_ONNX_TORCH_SIGNATURE_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "onnx/onnx_pb.h"

namespace tributary::models::torch {

// What the exported module took and gave, before the exporter dropped or optimised anything.
struct Signature {
  // Empty if the graph records none.
  static std::optional<Signature> Of(const onnx::GraphProto& graph);

  // Each input by the name under which calls refer to it, with its name in the module. A tensor
  // of the module has an initialiser of that name. An argument of `forward` has an empty name.
  std::map<std::string, std::string> placeholders;
  // These hold names in the module.
  std::set<std::string> parameters;
  std::set<std::string> constants;  // Buffers, and tensors that are plain attributes.
  std::set<std::string> mutated;    // Those that `forward` changes in place.
  // The calls that give the module's results.
  std::vector<std::string> results;
};

}  // namespace tributary::models::torch

#endif  // TRIBUTARY_COMPILER_ONNX_TORCH_SIGNATURE_H_
