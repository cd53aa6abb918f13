#ifndef TRIBUTARY_COMPILER_ONNX_MODEL_FILE_H_
#define TRIBUTARY_COMPILER_ONNX_MODEL_FILE_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "base/mapped_file.h"
#include "compiler/onnx/model.h"
#include "onnx/onnx_pb.h"

namespace tributary::models {

// Protobuf reads no longer message. Side files may have any size.
inline constexpr int64_t kMaxModelBytes = INT32_MAX;

// A model whose graph need not hold the elements of its own initialisers.
struct ModelFile {
  // Returns the elements of one of the graph's initialisers, and frees any that the graph holds.
  Tensor Take(onnx::TensorProto& initializer);

  onnx::ModelProto proto;
  Weights elements;
  // The file of each of `elements` that is mapped.
  std::map<std::string, FileVersion> sources;
};

// Messages call it `name`.
onnx::ModelProto ParseModel(std::string_view bytes, const std::string& name);
// Reads a model. It maps the large initialisers of side files, and reads their other tensors.
ModelFile ReadModel(const std::filesystem::path& path);
// Returns the model's files, with `weights` in place of the initialisers of those names. Messages
// call the model `name`.
ModelBytes Encode(ModelFile file, const Weights& weights, const std::string& name,
                  const std::filesystem::path& destination);

// Brings a model to an opset that the converters know, and inlines its own functions.
void Modernise(onnx::ModelProto& model);
// Returns the version of the standard opset among the imports of a model or a function.
int StandardOpset(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports);
bool IsStandardDomain(const std::string& domain);

DType ToDType(int64_t element_type);
int ToElementType(DType dtype);
Tensor ToTensor(const onnx::TensorProto& proto);
// Converts a dense tensor at once, even while a program is being traced.
Tensor Converted(const Tensor& x, DType dtype);

}  // namespace tributary::models

#endif  // TRIBUTARY_COMPILER_ONNX_MODEL_FILE_H_
