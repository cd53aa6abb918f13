#ifndef TRIBUTARY_COMPILER_ONNX_MODEL_H_
#define TRIBUTARY_COMPILER_ONNX_MODEL_H_

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/builder.h"

namespace onnx {
class ModelProto;
}  // namespace onnx

// Models in the ONNX format. Everything here throws an Error on a model that it refuses.
namespace tributary::models {

struct Amendments;

using Weights = std::map<std::string, Tensor>;

// A graph as a function of its weights and inputs. Applying it calls ordinary ops.
class Model {
 public:
  struct Initializer {
    enum class Role {
      kWeight,
      kStatistic,  // A weight that batch normalisation keeps, and that has no gradient.
      kFrozen,
      kConstant,  // A buffer, an integer, or a setting such as the ratio of a dropout.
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

  // Why a file would not train as the module that it was exported from. It can still be evaluated.
  struct Obstacle {
    std::string cause;
    std::string remedy;
  };

  // In training, dropout is on and batch normalisation uses and keeps the batch's statistics.
  enum class Mode { kEvaluation, kTraining };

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
  const std::optional<Obstacle>& obstacle() const { return obstacle_; }

  // `next_key` gives the key of each random draw. If there is an obstacle, this refuses weights
  // that may be learnt: those that only a run knows, in training or under a derivative.
  Result Apply(ir::Builder& builder, const Weights& weights, const Tensors& inputs, Mode mode,
               const std::function<Key()>& next_key) const;

 private:
  void CheckWeights(const Weights& weights) const;
  void CheckTrainable(const Weights& weights, Mode mode) const;

  std::string name_;
  std::shared_ptr<const onnx::ModelProto> proto_;
  std::vector<Initializer> initializers_;
  std::shared_ptr<const Amendments> amendments_;
  bool has_frozen_;
  std::optional<Obstacle> obstacle_;
  std::optional<Obstacle> obstacle_to_training_mode_;
};

// The file at `path` with other values in some of its initialisers, as one file.
std::string WithWeights(const std::filesystem::path& path, const Weights& weights);

// In alphabetical order.
std::vector<std::string> SupportedOps();

}  // namespace tributary::models

#endif  // TRIBUTARY_COMPILER_ONNX_MODEL_H_
