#include "compiler/onnx/model_file.h"

#include <algorithm>
#include <array>
#include <bit>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/error.h"
#include "base/files.h"
#include "compiler/ir/asset.h"
#include "onnx/checker.h"
#include "onnx/defs/attr_proto_util.h"
#include "onnx/defs/schema.h"
#include "onnx/inliner/inliner.h"
#include "onnx/version_converter/convert.h"
#include "tensor/ops/kernel_cache.h"
#include "tensor/ops/op_table.h"

namespace tributary::models {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;

constexpr int kOldestOpset = 13;

using ElementType = std::pair<DType, TensorProto::DataType>;
constexpr auto kElementTypes = std::to_array<ElementType>({
    {DType::kBool, TensorProto::BOOL},
    {DType::kUint8, TensorProto::UINT8},
    {DType::kInt32, TensorProto::INT32},
    {DType::kInt64, TensorProto::INT64},
    {DType::kBFloat16, TensorProto::BFLOAT16},
    {DType::kFloat16, TensorProto::FLOAT16},
    {DType::kFloat32, TensorProto::FLOAT},
    {DType::kFloat64, TensorProto::DOUBLE},
    {DType::kString, TensorProto::STRING},
});
static_assert(kElementTypes.size() == kAllDTypes.size());

TensorSpec SpecOf(const TensorProto& proto) {
  TensorSpec spec{ToDType(proto.data_type()), Dims(proto.dims().begin(), proto.dims().end())};
  if (!spec.is_static()) throw Error("onnx", "'", proto.name(), "' has a negative dimension");
  CheckValid(spec);
  return spec;
}

[[noreturn]] void ThrowWrongCount(const TensorProto& proto) {
  throw Error("onnx", "'", proto.name(), "' does not have the elements of a ", SpecOf(proto));
}

class SideFiles {
 public:
  explicit SideFiles(const fs::path& model) : folder_(fs::absolute(model).parent_path()) {}

  void ReadInto(ModelFile& file) {
    for (TensorProto& tensor : *file.proto.mutable_graph()->mutable_initializer())
      Map(tensor, file);
    ReadInto(*file.proto.mutable_graph());
    for (onnx::TrainingInfoProto& training : *file.proto.mutable_training_info())
      ReadInto(*training.mutable_algorithm());
    for (onnx::FunctionProto& function : *file.proto.mutable_functions()) {
      for (onnx::NodeProto& node : *function.mutable_node()) ReadInto(node);
    }
  }

 private:
  // libonnx takes a location that starts with this for one in memory.
  static constexpr const char* kInMemory = "#";

  void ReadInto(onnx::GraphProto& graph) {
    for (TensorProto& tensor : *graph.mutable_initializer()) ReadInto(tensor);
    for (onnx::NodeProto& node : *graph.mutable_node()) ReadInto(node);
  }

  void ReadInto(onnx::NodeProto& node) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) ReadInto(*attribute.mutable_t());
      if (attribute.has_g()) ReadInto(*attribute.mutable_g());
    }
  }

  // A model from someone else must not be able to read, and send on, a file of its choice.
  fs::path Resolve(const std::string& location) const {
    std::error_code fault;
    fs::path path = fs::canonical(folder_ / location, fault);
    if (fault || !fs::is_regular_file(path, fault)) {
      throw Error("onnx", "its side file '", location, "' cannot be read",
                  fault ? ": " + fault.message() : "")
          .Help("copy the side file together with the model");
    }
    const fs::path folder = fs::canonical(folder_, fault);
    if (fault || std::ranges::mismatch(folder, path).in1 != folder.end())
      throw Error("onnx", "its side file '", location, "' is outside the model's folder");
    return path;
  }

  MappedBytes BytesOf(const TensorProto& tensor) const {
    std::map<std::string, std::string> entries;
    for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
    const auto number = [&](const char* key) -> std::optional<int64_t> {
      if (!entries.contains(key)) return std::nullopt;
      int64_t value = 0;
      return absl::SimpleAtoi(entries[key], &value) ? value : -1;
    };
    const fs::path path = Resolve(entries["location"]);
    absl::StatusOr<MappedBytes> mapped =
        MapFile(path, number("offset").value_or(0), number("length"));
    if (mapped.ok()) return *std::move(mapped);
    if (!MapFile(path, 0, 0).ok())
      throw Error("onnx", "its side file '", entries["location"], "' cannot be read");
    throw Error("onnx", "its side file '", entries["location"], "' does not hold all of '",
                tensor.name(), "'");
  }

  void Map(TensorProto& tensor, ModelFile& file) {
    if (tensor.data_location() != TensorProto::EXTERNAL) return;
    const TensorSpec spec = SpecOf(tensor);
    const MappedBytes mapped = BytesOf(tensor);
    if (!IsNumeric(spec.dtype) || mapped.bytes.size() < Asset::kLeastBytes) return;
    if (mapped.bytes.size() != spec.size() * Width(spec.dtype)) ThrowWrongCount(tensor);
    file.elements[tensor.name()] =
        Tensor::FromMemory(spec.dtype, spec.dims, mapped.bytes.data(), mapped.owner);
    file.sources[tensor.name()] = mapped.version;
    tensor.clear_external_data();
    onnx::StringStringEntryProto& location = *tensor.add_external_data();
    location.set_key("location");
    location.set_value(kInMemory);
    mapped_.insert(&tensor);
  }

  void ReadInto(TensorProto& tensor) {
    if (tensor.data_location() != TensorProto::EXTERNAL || mapped_.contains(&tensor)) return;
    const MappedBytes mapped = BytesOf(tensor);
    total_ += std::ssize(mapped.bytes);
    if (total_ > kMaxModelBytes)
      throw Error("limit", "its side files hold more than 2 GiB beside its large weights");
    tensor.set_raw_data(mapped.bytes);
    tensor.clear_external_data();
    tensor.clear_data_location();
  }

  fs::path folder_;
  std::set<const TensorProto*> mapped_;
  int64_t total_ = 0;
};

// libonnx's converter passes these on as they are, though their meanings have changed.
void KeepMeanings(onnx::GraphProto& graph, int opset) {
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) KeepMeanings(*attribute.mutable_g(), opset);
    }
    if (node.op_type() == "Hardmax") throw Error("onnx", "Hardmax changed its meaning in opset 13");
    if (node.op_type() != "Resize" || opset >= 11) continue;
    *node.add_attribute() =
        onnx::MakeAttribute("coordinate_transformation_mode", std::string("asymmetric"));
    *node.add_attribute() = onnx::MakeAttribute("nearest_mode", std::string("floor"));
  }
}

template <typename T>
const auto& TypedElements(const TensorProto& proto) {
  if constexpr (std::is_same_v<T, float>) {
    return proto.float_data();
  } else if constexpr (std::is_same_v<T, double>) {
    return proto.double_data();
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return proto.int64_data();
  } else if constexpr (std::is_same_v<T, std::string>) {
    return proto.string_data();
  } else {
    return proto.int32_data();
  }
}

}  // namespace

onnx::ModelProto ParseModel(std::string_view bytes, const std::string& name) {
  onnx::ModelProto model;
  if (model.ParseFromString(bytes) && model.has_graph()) return model;
  throw Error("onnx", name, " is not an ONNX model, or is cut short")
      .Help("tb.from_torch(module, example).save(path) writes one; torch.save does not");
}

ModelFile ReadModel(const fs::path& path) {
  const absl::StatusOr<std::string> bytes = ReadFile(path, kMaxModelBytes);
  if (!bytes.ok()) throw Error("onnx", bytes.status().message());
  ModelFile file{ParseModel(*bytes, path.string())};
  try {
    SideFiles(path).ReadInto(file);
  } catch (Error& error) {
    error.Prefix(path.string() + ": ");
    throw;
  }
  return file;
}

Tensor ModelFile::Take(TensorProto& initializer) {
  const auto apart = elements.extract(initializer.name());
  Tensor value = apart ? apart.mapped() : ToTensor(initializer);
  if (value.spec() != SpecOf(initializer)) ThrowWrongCount(initializer);
  std::string().swap(*initializer.mutable_raw_data());
  initializer.clear_raw_data();
  return value;
}

bool IsStandardDomain(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

int StandardOpset(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  const int newest = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
  for (const onnx::OperatorSetIdProto& opset : imports) {
    if (!IsStandardDomain(opset.domain())) continue;
    if (opset.version() >= 1 && opset.version() <= newest) return static_cast<int>(opset.version());
    throw Error("onnx", "the model has opset ", opset.version(), ", and the newest known is ",
                newest)
        .Help("export it with a lower opset_version");
  }
  return newest;
}

void Modernise(onnx::ModelProto& model) {
  const int opset = StandardOpset(model.opset_import());
  if (opset >= kOldestOpset && model.functions().empty()) return;
  try {
    // The model is checked first, because libonnx's inliner and converter trust their input.
    onnx::checker::check_model(model);
    if (!model.functions().empty()) onnx::inliner::InlineLocalFunctions(model);
    if (opset >= kOldestOpset) return;
    model = onnx::version_conversion::ConvertVersion(model, kOldestOpset);
    KeepMeanings(*model.mutable_graph(), opset);
  } catch (const std::exception& fault) {
    throw Error("onnx", "libonnx refuses the model, of opset ", opset, ": ", fault.what())
        .Help("export it again, with an opset_version of ", kOldestOpset, " or more");
  }
}

DType ToDType(int64_t element_type) {
  const auto* const found = std::ranges::find(kElementTypes, element_type, &ElementType::second);
  if (found != kElementTypes.end()) return found->first;
  const std::string name(onnx::TensorProto_DataType_Name(static_cast<int>(element_type)));
  throw Error("onnx", "there is no dtype for ONNX's ",
              name.empty() ? absl::StrCat("type ", element_type) : absl::AsciiStrToLower(name))
      .Help("export the model without quantisation");
}

int ToElementType(DType dtype) {
  return std::ranges::find(kElementTypes, dtype, &ElementType::first)->second;
}

Tensor ToTensor(const TensorProto& proto) {
  const TensorSpec spec = SpecOf(proto);
  return VisitDType(spec.dtype, [&]<typename T>() {
    const auto& typed = TypedElements<T>(proto);
    const bool is_raw = proto.has_raw_data() && spec.dtype != DType::kString;
    if (is_raw ? proto.raw_data().size() != spec.size() * sizeof(T) : typed.size() != spec.size())
      ThrowWrongCount(proto);
    Tensor tensor = Tensor::Allocate(spec);
    if (!is_raw) {
      std::ranges::transform(typed, tensor.mutable_data<T>(), [](const auto& element) {
        if constexpr (Float16Bits<T>) {
          return std::bit_cast<T>(static_cast<uint16_t>(element));
        } else {
          return static_cast<T>(element);
        }
      });
    } else if constexpr (std::is_same_v<T, bool>) {
      std::ranges::copy(proto.raw_data(), tensor.mutable_data<bool>());
    } else {
      std::ranges::copy(proto.raw_data(), tensor.mutable_data<char>());
    }
    return tensor;
  });
}

Tensor Converted(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : RunCached(OpTable::Get().At("ops.cast"), {x}, {dtype, false});
}

}  // namespace tributary::models
