#include "compiler/onnx/torch/signature.h"

#include <string_view>

#include "absl/strings/str_split.h"
#include "compiler/onnx/torch/call.h"

namespace tributary::models::torch {

// A line looks like "b_norm_running_mean: BUFFER target='norm.running_mean' persistent=True".
std::optional<Signature> Signature::Of(const onnx::GraphProto& graph) {
  Signature signature;
  for (const std::string_view line : absl::StrSplit(
           Metadata(graph.metadata_props(), "pkg.torch.export.ExportedProgram.graph_signature"),
           '\n')) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    if (words.size() < 2 || !words[0].ends_with(':')) continue;
    const std::string name = words[0].substr(0, words[0].size() - 1);
    const std::string& kind = words[1];
    const std::vector<std::string> quoted = absl::StrSplit(line, '\'');
    const std::string target = quoted.size() > 2 ? quoted[1] : "";
    if (kind == "USER_OUTPUT") {
      signature.results.push_back(name);
    } else if (kind == "BUFFER_MUTATION" || kind == "PARAMETER_MUTATION") {
      signature.mutated.insert(target);
    } else if (kind == "USER_INPUT") {
      signature.placeholders[name] = "";
    } else if (kind == "PARAMETER" || kind == "BUFFER" || kind == "CONSTANT_TENSOR") {
      signature.placeholders[name] = target;
      (kind == "PARAMETER" ? signature.parameters : signature.constants).insert(target);
    }
  }
  if (signature.results.empty()) return std::nullopt;
  return signature;
}

}  // namespace tributary::models::torch
