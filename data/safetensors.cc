#include "data/safetensors.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "data/file_content.h"
#include "nlohmann/json.hpp"

namespace tributary {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are written as they lie");

using Json = nlohmann::ordered_json;

constexpr std::string_view kMetadata = "__metadata__";
// The reference reader turns down a longer header.
constexpr uint64_t kMaxHeaderBytes = 100'000'000;

// In the order of DType.
constexpr std::string_view kTypeNames[] = {"BOOL", "U8", "I32", "I64", "F32", "F64"};
static_assert(std::size(kTypeNames) == static_cast<size_t>(DType::kString));

// Members are joined as text, since adding one to an ordered object searches all before it.
std::string Member(const std::string& name, const Json& value) {
  return absl::StrCat(Json(name).dump(), ":", value.dump());
}

Json ShapeOf(const Tensor& tensor) {
  return std::vector<int64_t>(tensor.dims().begin(), tensor.dims().end());
}

}  // namespace

absl::StatusOr<absl::Cord> EncodeSafetensors(const NamedTensors& tensors) {
  absl::flat_hash_set<std::string_view> names;
  std::vector<std::string> members;
  std::vector<std::string> metadata;
  absl::Cord body;
  for (const auto& [name, tensor] : tensors) {
    if (name == kMetadata || !IsUtf8(name)) {
      return Refused("a safetensors file cannot have a tensor named ", Quoted(name));
    }
    if (!names.insert(name).second) return Refused("two tensors are named '", name, "'");
    if (!tensor.defined() || !tensor.is_dense()) {
      return Refused("tensor '", name, "' has no elements to save");
    }
    if (tensor.dtype() == DType::kString) {
      const std::span<const std::string> values = tensor.values<std::string>();
      if (!std::ranges::all_of(values, IsUtf8)) {
        return Refused("tensor '", name, "' holds text that is not UTF-8");
      }
      const Json entry = {{"shape", ShapeOf(tensor)},
                          {"values", std::vector<std::string>(values.begin(), values.end())}};
      metadata.push_back(Member(name, entry.dump()));
      continue;
    }
    const size_t begin = body.size();
    body.Append(absl::MakeCordFromExternal(tensor.bytes(), [owner = tensor] {}));
    members.push_back(Member(name, {{"dtype", kTypeNames[static_cast<int>(tensor.dtype())]},
                                    {"shape", ShapeOf(tensor)},
                                    {"data_offsets", {begin, body.size()}}}));
  }
  if (!metadata.empty()) {
    members.push_back(absl::StrCat("\"", kMetadata, "\":{", absl::StrJoin(metadata, ","), "}"));
  }
  std::string header = absl::StrCat("{", absl::StrJoin(members, ","), "}");
  // Padding starts the elements at a multiple of eight, for readers that map the file.
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const uint64_t length = header.size();
  if (length > kMaxHeaderBytes) {
    return Refused("names and strings take ", length, " bytes, but a safetensors header holds ",
                   kMaxHeaderBytes);
  }
  body.Prepend(std::move(header));
  body.Prepend(std::string_view(reinterpret_cast<const char*>(&length), sizeof(length)));
  return body;
}

}  // namespace tributary
