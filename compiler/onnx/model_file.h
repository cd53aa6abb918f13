#ifndef TRIBUTARY_COMPILER_ONNX_MODEL_FILE_H_
#define TRIBUTARY_COMPILER_ONNX_MODEL_FILE_H_

#include <cstdint>
#include <filesystem>

#include "onnx/onnx_pb.h"
#include "tensor/tensor.h"

namespace tributary::models {

inline constexpr int64_t kMaxModelBytes = int64_t{1} << 30;

// Messages call it `name`.
onnx::ModelProto ParseModel(std::string_view bytes, const std::string& name);
// Reads a model, including the tensors that it keeps in external files.
onnx::ModelProto ReadModel(const std::filesystem::path& path);

// Brings a model to an opset that the converters know, and inlines its own functions.
void Modernise(onnx::ModelProto& model);
// Returns the version of the standard opset among the imports of a model or a function.
int StandardOpset(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports);
bool IsStandardDomain(const std::string& domain);

DType ToDType(int64_t element_type);
int ToElementType(DType dtype);
Tensor ToTensor(const onnx::TensorProto& proto);

}  // namespace tributary::models

#endif  // TRIBUTARY_COMPILER_ONNX_MODEL_FILE_H_
