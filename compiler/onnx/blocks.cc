#include "compiler/onnx/blocks.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <utility>

#include "compiler/onnx/graph.h"
#include "compiler/onnx/torch/call.h"

namespace tributary::models {
namespace {

// The outermost module around the node whose name is a number, or "".
std::string NumberedModule(const std::vector<std::string>& modules) {
  const auto found = std::ranges::find_if(modules, [](std::string_view path) {
    const std::string_view name = path.substr(path.rfind('.') + 1);
    return !name.empty() && name.find_first_not_of("0123456789") == std::string_view::npos;
  });
  return found == modules.end() ? "" : *found;
}

std::vector<Block> NumberedBlocks(const onnx::GraphProto& graph) {
  std::vector<Block> blocks;
  std::string current;
  for (int i = 0; i < graph.node_size(); ++i) {
    const std::vector<std::string> modules = torch::ModulePaths(graph.node(i));
    // The exporter records no module for some constants.
    if (modules.empty()) continue;
    const std::string before = std::exchange(current, NumberedModule(modules));
    if (current.empty()) continue;
    if (current != before) blocks.push_back({i});
    blocks.back().end = i + 1;
  }
  return blocks;
}

std::vector<Block> EqualBlocks(int nodes) {
  std::vector<Block> blocks;
  const int size = static_cast<int>(std::sqrt(nodes)) + 1;
  for (int begin = 0; begin < nodes; begin += size)
    blocks.push_back({begin, std::min(begin + size, nodes)});
  return blocks;
}

}  // namespace

std::vector<Block> BlocksOf(const onnx::GraphProto& graph) {
  std::vector<Block> blocks = NumberedBlocks(graph);
  if (blocks.empty()) blocks = EqualBlocks(graph.node_size());
  std::map<std::string, int> last_reader;
  for (int i = 0; i < graph.node_size(); ++i) {
    const auto read = [&](const onnx::NodeProto& node) {
      for (const std::string& input : node.input()) last_reader[input] = i;
    };
    read(graph.node(i));
    for (const onnx::AttributeProto& attribute : graph.node(i).attribute())
      ForEachNode(attribute.g(), read);
  }
  std::erase_if(blocks, [&](const Block& block) {
    return std::any_of(graph.node().begin() + block.begin, graph.node().begin() + block.end,
                       [&](const onnx::NodeProto& node) {
                         return node.op_type() == "SplitToSequence" &&
                                last_reader[node.output(0)] >= block.end;
                       });
  });
  return blocks;
}

}  // namespace tributary::models
