#ifndef TRIBUTARY_COMPILER_ONNX_MODEL_H_
#define TRIBUTARY_COMPILER_ONNX_MODEL_H_

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compiler/ir/builder.h"

namespace onnx {
class ModelProto;
}  // namespace onnx

// Models in the ONNX format. Everything here throws an Error on a model that it refuses.
namespace tributary::models {

using Weights = std::map<std::string, Tensor>;

// A graph as a function of its weights and inputs. Applying it calls ordinary ops.
class Model {
 public:
  struct Initializer {
    enum class Role {
      kWeight,
      kStatistic,  // A weight that batch normalisation keeps, and that has no gradient.
      kFrozen,
      kConstant,  // Not floating, or a setting such as the ratio of a dropout.
    };
    std::string name;
    Tensor value;
    Role role;

    bool is_weight() const { return role == Role::kWeight || role == Role::kStatistic; }
  };

  // An input or an output, as the file declares it.
  struct Port {
    std::string name;
    std::string type;  // `float32[batch,3]`
  };

  struct Result {
    Tensors outputs;
    // The running statistics that training has changed.
    Weights statistics;
  };

  // `frozen` has names of initialisers or of their layers, in which `*` stands for any text.
  explicit Model(const std::filesystem::path& path, const std::vector<std::string>& frozen = {});

  // In the order of the file.
  const std::vector<Initializer>& initializers() const { return initializers_; }
  std::vector<Port> inputs() const;
  std::vector<Port> outputs() const;

  // It trains if there is a `next_key` for dropout to draw with.
  Result Apply(ir::Builder& builder, const Weights& weights, const Tensors& inputs,
               const std::function<Key()>& next_key = nullptr) const;

 private:
  void CheckWeights(const Weights& weights) const;

  std::string name_;
  std::shared_ptr<const onnx::ModelProto> proto_;
  std::vector<Initializer> initializers_;
};

// The file at `path` with other values in some of its initialisers, as one file.
std::string WithWeights(const std::filesystem::path& path, const Weights& weights);

// In alphabetical order.
std::vector<std::string> SupportedOps();

}  // namespace tributary::models

#endif  // TRIBUTARY_COMPILER_ONNX_MODEL_H_
