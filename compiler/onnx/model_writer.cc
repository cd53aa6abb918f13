#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "compiler/ir/asset.h"
#include "compiler/onnx/model_file.h"

namespace tributary::models {
namespace {

namespace fs = std::filesystem;

// A larger model keeps its large initialisers in a side file, from which they can be mapped.
constexpr int64_t kMostBytesInOneFile = int64_t{256} << 20;
constexpr int64_t kAlignment = 4096;

fs::path SideFileOf(const fs::path& model) { return model.string() + ".data"; }

Tensor Replacement(const Tensor& given, const Tensor& stored, const std::string& what,
                   const std::string& model) {
  if (given.dims() != stored.dims() || !IsFloating(stored.dtype()) ||
      ComputedDType(given.dtype()) != ComputedDType(stored.dtype())) {
    throw Error("onnx", "'", what, "' is ", stored.spec(), " in ", model, ", but ", given.spec(),
                " in the run");
  }
  return Converted(given, stored.dtype());
}

void AppendTo(absl::Cord& side_file, const std::string& location, const Tensor& x,
              onnx::TensorProto& stored) {
  side_file.Append(std::string(-side_file.size() % kAlignment, '\0'));
  stored.set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto& [key, value] : {std::pair("location", location),
                                   {"offset", absl::StrCat(side_file.size())},
                                   {"length", absl::StrCat(x.bytes().size())}}) {
    onnx::StringStringEntryProto& entry = *stored.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  side_file.Append(absl::MakeCordFromExternal(x.bytes(), [x] {}));
}

}  // namespace

ModelBytes Encode(ModelFile file, const Weights& weights, const std::string& name,
                  const fs::path& destination) {
  std::vector<std::pair<onnx::TensorProto*, Tensor>> numbers;
  int64_t total = 0;
  for (onnx::TensorProto& stored : *file.proto.mutable_graph()->mutable_initializer()) {
    Tensor x = file.Take(stored);
    if (const auto given = weights.find(stored.name()); given != weights.end())
      x = Replacement(given->second, x, stored.name(), name);
    if (x.dtype() == DType::kString) continue;
    total += std::ssize(x.bytes());
    numbers.emplace_back(&stored, std::move(x));
  }
  ModelBytes bytes;
  for (const auto& [stored, x] : numbers) {
    stored->clear_float_data();
    stored->clear_double_data();
    stored->clear_int32_data();
    stored->clear_int64_data();
    stored->clear_external_data();
    stored->clear_data_location();
    if (total > kMostBytesInOneFile && Asset::IsLarge(x)) {
      AppendTo(bytes.side_file, SideFileOf(destination).filename(), x, *stored);
    } else {
      stored->set_raw_data(x.bytes());
    }
  }
  if (!file.proto.SerializeToString(&bytes.file))
    throw Error("limit", "the graph of ", name, " has more than 2 GiB");
  return bytes;
}

ModelBytes WithWeights(const fs::path& path, const Weights& weights, const fs::path& destination) {
  return Encode(ReadModel(path), weights, path.string(), destination);
}

absl::Status ModelBytes::Write(const fs::path& path) const {
  if (!side_file.empty()) TRIB_RETURN_IF_ERROR(ReplaceFile(SideFileOf(path), side_file));
  return ReplaceFile(path, absl::Cord(file));
}

}  // namespace tributary::models
