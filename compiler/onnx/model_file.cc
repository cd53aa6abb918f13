#include "compiler/onnx/model_file.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/error.h"
#include "base/files.h"
#include "compiler/onnx/model.h"
#include "onnx/checker.h"
#include "onnx/defs/attr_proto_util.h"
#include "onnx/defs/schema.h"
#include "onnx/inliner/inliner.h"
#include "onnx/version_converter/convert.h"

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
    {DType::kFloat32, TensorProto::FLOAT},
    {DType::kFloat64, TensorProto::DOUBLE},
    {DType::kString, TensorProto::STRING},
});
static_assert(kElementTypes.size() == kAllDTypes.size());

class SideFiles {
 public:
  explicit SideFiles(const fs::path& model) : folder_(fs::absolute(model).parent_path()) {}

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

 private:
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

  void ReadInto(TensorProto& tensor) {
    if (tensor.data_location() != TensorProto::EXTERNAL) return;
    std::map<std::string, std::string> entries;
    for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
    std::ifstream file(Resolve(entries["location"]), std::ios::binary | std::ios::ate);
    if (!file) throw Error("onnx", "its side file '", entries["location"], "' cannot be read");
    const int64_t size = file.tellg();
    const auto number = [&](const char* key, int64_t value) {
      return !entries.contains(key) || absl::SimpleAtoi(entries[key], &value) ? value : -1;
    };
    const int64_t offset = number("offset", 0);
    const int64_t length = offset < 0 ? -1 : number("length", size - offset);
    if (length < 0 || length > size - offset) {
      throw Error("onnx", "its side file '", entries["location"], "' does not hold all of '",
                  tensor.name(), "'");
    }
    total_ += length;
    if (total_ > kMaxModelBytes) throw Error("limit", "its side files hold more than 1 GiB");
    tensor.mutable_raw_data()->resize(length);
    if (!file.seekg(offset).read(tensor.mutable_raw_data()->data(), length))
      throw Error("onnx", "its side file '", entries["location"], "' cannot be read");
    tensor.clear_external_data();
    tensor.clear_data_location();
  }

  fs::path folder_;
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

onnx::ModelProto ReadModel(const fs::path& path) {
  const absl::StatusOr<std::string> bytes = ReadFile(path, kMaxModelBytes);
  if (!bytes.ok()) throw Error("onnx", bytes.status().message());
  onnx::ModelProto model = ParseModel(*bytes, path.string());
  try {
    SideFiles files(path);
    files.ReadInto(*model.mutable_graph());
    for (onnx::FunctionProto& function : *model.mutable_functions()) {
      for (onnx::NodeProto& node : *function.mutable_node()) files.ReadInto(node);
    }
  } catch (Error& error) {
    error.Prefix(path.string() + ": ");
    throw;
  }
  return model;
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
      .Help("export the model in float32, without quantisation");
}

int ToElementType(DType dtype) {
  return std::ranges::find(kElementTypes, dtype, &ElementType::first)->second;
}

Tensor ToTensor(const TensorProto& proto) {
  const TensorSpec spec{ToDType(proto.data_type()), Dims(proto.dims().begin(), proto.dims().end())};
  if (!spec.is_static()) throw Error("onnx", "'", proto.name(), "' has a negative dimension");
  CheckValid(spec);
  return VisitDType(spec.dtype, [&]<typename T>() {
    const auto& typed = TypedElements<T>(proto);
    const bool is_raw = proto.has_raw_data() && spec.dtype != DType::kString;
    if (is_raw ? proto.raw_data().size() != spec.size() * sizeof(T) : typed.size() != spec.size())
      throw Error("onnx", "'", proto.name(), "' does not have the elements of a ", spec);
    Tensor tensor = Tensor::Allocate(spec);
    if (!is_raw) {
      std::ranges::transform(typed, tensor.mutable_data<T>(),
                             [](const auto& element) { return static_cast<T>(element); });
    } else if constexpr (std::is_same_v<T, bool>) {
      std::ranges::copy(proto.raw_data(), tensor.mutable_data<bool>());
    } else {
      std::ranges::copy(proto.raw_data(), tensor.mutable_data<char>());
    }
    return tensor;
  });
}

std::string WithWeights(const fs::path& path, const Weights& weights) {
  onnx::ModelProto model = ReadModel(path);
  for (TensorProto& stored : *model.mutable_graph()->mutable_initializer()) {
    const auto found = weights.find(stored.name());
    if (found == weights.end()) continue;
    const TensorSpec spec = ToTensor(stored).spec();
    if (found->second.spec() != spec || !IsFloating(spec.dtype)) {
      throw Error("onnx", "'", stored.name(), "' is ", spec, " in ", path.string(), ", but ",
                  found->second.spec(), " in the run");
    }
    stored.clear_float_data();
    stored.clear_double_data();
    stored.set_raw_data(found->second.bytes());
  }
  return model.SerializeAsString();
}

}  // namespace tributary::models
