#include "data/formats/safetensors.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "data/files/utf8.h"
#include "nlohmann/json.hpp"

namespace tributary {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are written as they lie");

using Json = nlohmann::ordered_json;

constexpr std::string_view kMetadata = "__metadata__";
// The reference reader turns down a longer header.
constexpr uint64_t kMaxHeaderBytes = 100'000'000;

using TypeName = std::pair<DType, std::string_view>;
constexpr TypeName kTypeNames[] = {{DType::kBool, "BOOL"},     {DType::kUint8, "U8"},
                                   {DType::kInt32, "I32"},     {DType::kInt64, "I64"},
                                   {DType::kBFloat16, "BF16"}, {DType::kFloat16, "F16"},
                                   {DType::kFloat32, "F32"},   {DType::kFloat64, "F64"}};
static_assert(std::size(kTypeNames) == kAllDTypes.size() - 1, "only strings have no name here");

// Members are joined as text, since adding one to an ordered object searches all before it.
std::string Member(const std::string& name, const Json& value) {
  return absl::StrCat(Json(name).dump(), ":", value.dump());
}

Json ShapeOf(const Tensor& tensor) {
  return std::vector<int64_t>(tensor.dims().begin(), tensor.dims().end());
}

// The ordered form would take quadratic time to parse.
using Parsed = nlohmann::json;

TensorSpec SpecOf(DType dtype, const Parsed& entry) {
  TensorSpec spec{dtype};
  for (const Parsed& dim : entry.at("shape")) {
    if (!dim.is_number_unsigned() || dim.get<uint64_t>() > INT64_MAX)
      throw Error("safetensors", "a shape is not a list of sizes");
    spec.dims.push_back(dim.get<int64_t>());
  }
  CheckValid(spec);
  return spec;
}

Tensor ReadNumbers(const Parsed& entry, std::string_view body) {
  const std::string type = entry.at("dtype");
  const auto* const known = std::ranges::find(kTypeNames, type, &TypeName::second);
  if (known == std::end(kTypeNames))
    throw Error("safetensors", "Tributary has no dtype for ", Quoted(type));
  const TensorSpec spec = SpecOf(known->first, entry);
  const uint64_t begin = entry.at("data_offsets").at(0);
  const uint64_t end = entry.at("data_offsets").at(1);
  if (begin > end || end > body.size() || end - begin != spec.size() * Width(spec.dtype))
    throw Error("safetensors", "it is cut short, or a tensor's bytes do not fit its shape");
  const std::string_view bytes = body.substr(begin, end - begin);
  if (spec.dtype == DType::kBool && std::ranges::any_of(bytes, [](uint8_t b) { return b > 1; }))
    throw Error("safetensors", "a boolean is neither 0 nor 1");
  Tensor tensor = Tensor::Allocate(spec);
  std::ranges::copy(bytes, tensor.mutable_data<char>());
  return tensor;
}

// Other writers keep other things in the metadata.
void ReadStrings(const Parsed& metadata, NamedTensors& tensors) {
  for (const auto& [name, text] : metadata.items()) {
    const Parsed entry = Parsed::parse(text.get<std::string>(), nullptr, false);
    if (!entry.contains("shape") || !entry.contains("values")) continue;
    tensors.emplace_back(name, Tensor::Of(SpecOf(DType::kString, entry).dims,
                                          entry.at("values").get<std::vector<std::string>>()));
  }
}

NamedTensors ReadAll(std::string_view file) {
  uint64_t length = 0;
  if (file.size() >= sizeof length) std::memcpy(&length, file.data(), sizeof length);
  if (length == 0 || length > std::min<uint64_t>(kMaxHeaderBytes, file.size() - sizeof length))
    throw Error("safetensors", "it is cut short, or has no header");
  NamedTensors tensors;
  const Parsed header = Parsed::parse(file.substr(sizeof length, length));
  for (const auto& [name, entry] : header.items()) {
    if (name == kMetadata) {
      ReadStrings(entry, tensors);
    } else {
      tensors.emplace_back(name, ReadNumbers(entry, file.substr(sizeof length + length)));
    }
  }
  std::ranges::sort(tensors, {}, &NamedTensors::value_type::first);
  return tensors;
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
    members.push_back(Member(
        name, {{"dtype", std::ranges::find(kTypeNames, tensor.dtype(), &TypeName::first)->second},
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

absl::StatusOr<NamedTensors> DecodeSafetensors(std::string_view file) {
  try {
    return ReadAll(file);
  } catch (const Parsed::exception&) {
    return Refused("its header is not that of a safetensors file");
  } catch (const Error& error) {
    return Refused(error.what());
  }
}

}  // namespace tributary
