#ifndef TRIBUTARY_COMPILER_ONNX_TORCH_CALL_H_
#define TRIBUTARY_COMPILER_ONNX_TORCH_CALL_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnx/onnx_pb.h"

// Reads the metadata that torch.onnx.export records about the origin of each node.
namespace tributary::models::torch {

// Looks up a key in an ONNX object's metadata. Returns "" if the key is missing.
std::string_view Metadata(
    const google::protobuf::RepeatedPtrField<onnx::StringStringEntryProto>& entries,
    std::string_view key);

// The call of an ATen op that the exporter made a node from. One call may have several nodes.
struct Call {
  // Returns nothing if the node records no call.
  static std::optional<Call> Of(const onnx::NodeProto& node);

  // Whether it calls that op, such as "aten.detach", in any overload.
  bool Is(std::string_view op) const;
  // The positional argument as Python prints it, or `fallback` if the call leaves it out.
  std::string_view Argument(size_t index, std::string_view fallback = "") const;

  std::string name;    // Other calls refer to its result by this, as in `linear_1`.
  std::string target;  // `aten.linear.default`
  std::vector<std::string> arguments;
  // The names of the calls and placeholders among its arguments, once for each occurrence.
  std::vector<std::string> operands;
};

// The class of the innermost module that made the node, such as `torch.nn.modules.linear.Linear`.
std::string ModuleClass(const onnx::NodeProto& node);

// The paths of the modules around the node, outermost first, such as "", `layer1` and `layer1.0`.
std::vector<std::string> ModulePaths(const onnx::NodeProto& node);

// A frame of the Python stack at export: one call of a module's `forward`.
struct Frame {
  std::string file;
  std::string line;
  std::string text;
};
// Returns the stack that led to the node, outermost frame first.
std::vector<Frame> Frames(const onnx::NodeProto& node);

// Says where a node comes from, as in "aten.tanh.default in 'block' (net.Block) at net.py:12".
// Empty if the node does not record that.
std::string Origin(const onnx::NodeProto& node);

}  // namespace tributary::models::torch

#endif  // TRIBUTARY_COMPILER_ONNX_TORCH_CALL_H_
