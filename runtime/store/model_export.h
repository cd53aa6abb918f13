#ifndef TRIBUTARY_RUNTIME_STORE_MODEL_EXPORT_H_
#define TRIBUTARY_RUNTIME_STORE_MODEL_EXPORT_H_

#include <filesystem>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/onnx/model.h"

namespace tributary {

struct ExportRequest {
  // A run's folder, or a state file.
  std::filesystem::path run;
  // The ONNX file that the program loads.
  std::filesystem::path model;
  // The part of the state that has the weights. If this is not given, their names decide.
  std::optional<std::string> from;
  // The client whose personal weights are added.
  std::optional<std::string> client;
  // Whether to take the state of the best round instead of the last.
  bool best = false;
};

// Returns the files of the model with the run's trained weights, to be written to `destination`.
// `notice` is told of weights that only one of the two has.
absl::StatusOr<models::ModelBytes> ExportModel(const ExportRequest& request,
                                               const std::filesystem::path& destination,
                                               absl::FunctionRef<void(const std::string&)> notice);

// Whether `file` is an earlier export, which a new export of `model` may replace.
bool IsExportOf(const std::filesystem::path& model, const std::filesystem::path& file);

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_STORE_MODEL_EXPORT_H_
