#include "compiler/onnx/torch/call.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/escaping.h"

namespace tributary::models::torch {
namespace {

// The text between the first `open` and the next `close`. Empty if there is no `open`.
std::string_view Between(std::string_view text, std::string_view open, std::string_view close) {
  const size_t start = text.find(open);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + open.size());
  return text.substr(0, text.find(close));
}

// Splits at the commas that are outside brackets.
std::vector<std::string> Items(std::string_view list) {
  std::vector<std::string> items(1);
  int depth = 0;
  for (const char letter : list) {
    depth += (letter == '[' || letter == '(') - (letter == ']' || letter == ')');
    if (letter == ',' && depth == 0) {
      items.emplace_back();
    } else if (letter != ' ') {
      items.back() += letter;
    }
  }
  if (items.back().empty()) items.pop_back();
  return items;
}

// The path and the class of the innermost module. A namespace looks like
// ": net.Net/block: net.Block/tanh: aten.tanh.default", and ends with the call itself.
std::pair<std::string, std::string> InnermostModule(const onnx::NodeProto& node) {
  const std::vector<std::string_view> scopes =
      absl::StrSplit(Metadata(node.metadata_props(), "namespace"), '/');
  if (scopes.size() < 2) return {};
  return absl::StrSplit(scopes[scopes.size() - 2], absl::MaxSplits(": ", 1));
}

}  // namespace

std::string_view Metadata(
    const google::protobuf::RepeatedPtrField<onnx::StringStringEntryProto>& entries,
    std::string_view key) {
  const auto found = std::ranges::find(entries, key, &onnx::StringStringEntryProto::key);
  return found == entries.end() ? std::string_view() : found->value();
}

// The text looks like "%linear : [num_users=1] =
// call_function[target=torch.ops.aten.linear.default] (args = (%x, %p_weight), kwargs = {})".
std::optional<Call> Call::Of(const onnx::NodeProto& node) {
  const std::string_view text = Metadata(node.metadata_props(), "pkg.torch.onnx.fx_node");
  const std::string_view target = Between(text, "[target=", "]");
  if (!text.starts_with('%') || target.empty()) return std::nullopt;
  Call call{std::string(Between(text, "%", " ")),
            std::string(absl::StripPrefix(target, "torch.ops.")),
            Items(Between(text, "(args = (", "), kwargs = "))};
  const std::vector<std::string_view> marked = absl::StrSplit(text.substr(1), '%');
  for (const std::string_view rest : marked | std::views::drop(1)) {
    const auto* const end = std::ranges::find_if(
        rest, [](char letter) { return !absl::ascii_isalnum(letter) && letter != '_'; });
    call.operands.emplace_back(rest.begin(), end);
  }
  return call;
}

bool Call::Is(std::string_view op) const {
  return target == op || target.starts_with(absl::StrCat(op, "."));
}

std::string_view Call::Argument(size_t index, std::string_view fallback) const {
  return index < arguments.size() ? arguments[index] : fallback;
}

std::string ModuleClass(const onnx::NodeProto& node) { return InnermostModule(node).second; }

std::vector<std::string> ModulePaths(const onnx::NodeProto& node) {
  std::vector<std::string> paths =
      absl::StrSplit(Metadata(node.metadata_props(), "namespace"), '/');
  if (!paths.empty()) paths.pop_back();
  for (std::string& path : paths) path.resize(std::min(path.size(), path.find(": ")));
  return paths;
}

std::vector<Frame> Frames(const onnx::NodeProto& node) {
  std::vector<Frame> frames;
  for (const std::string_view each :
       absl::StrSplit(Metadata(node.metadata_props(), "pkg.torch.onnx.stack_trace"), '\n')) {
    const std::string_view line = absl::StripAsciiWhitespace(each);
    if (line.starts_with("File \"")) {
      frames.push_back(
          {std::string(Between(line, "\"", "\"")), std::string(Between(line, "\", line ", ","))});
    } else if (!frames.empty() && frames.back().text.empty()) {
      frames.back().text = line;
    }
  }
  return frames;
}

std::string Origin(const onnx::NodeProto& node) {
  const std::optional<Call> call = Call::Of(node);
  if (!call) return "";
  std::string origin = call->target;
  if (const auto [path, type] = InnermostModule(node); !type.empty())
    absl::StrAppend(&origin, " in ",
                    path.empty() ? type : absl::StrCat("'", path, "' (", type, ")"));
  // A line of the model is more useful than one inside PyTorch, or in code that the exporter wrote.
  std::vector<Frame> frames = Frames(node);
  std::erase_if(frames, [](const Frame& frame) { return frame.file.starts_with('<'); });
  const auto own = std::find_if(frames.rbegin(), frames.rend(), [](const Frame& frame) {
    return !absl::StrContains(frame.file, "/torch/");
  });
  if (!frames.empty()) {
    const Frame& shown = own == frames.rend() ? frames.back() : *own;
    absl::StrAppend(&origin, " at ", shown.file, ":", shown.line);
  }
  return WithoutControls(origin, "");
}

}  // namespace tributary::models::torch
