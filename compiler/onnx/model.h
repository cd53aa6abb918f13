#ifndef TRIBUTARY_COMPILER_ONNX_MODEL_H_
#define TRIBUTARY_COMPILER_ONNX_MODEL_H_

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/builder.h"

namespace onnx {
class ModelProto;
}  // namespace onnx

// Models in the ONNX format. Everything here throws an Error on a model that it refuses.
namespace tributary::models {

struct Amendments;

inline constexpr double kFixedUniform = 0x1p-10;
inline constexpr double kFixedNormal = 0.5;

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

  // A reason why training a file would differ from training the module that it was exported from.
  // Such a file can still be evaluated.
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

  // `frozen` lists the initialisers, or whole layers, that are not trained. In a name, `*` matches
  // any text.
  explicit Model(const std::filesystem::path& path, const std::vector<std::string>& frozen = {});

  // The same for the bytes of a self-contained file. Messages call it `name`.
  Model(std::string name, std::string_view bytes);

  // Returns a model whose dropouts keep every element, and whose other draws are kFixedUniform and
  // kFixedNormal. It can be compared with a module that is changed in the same way.
  Model WithFixedDraws() const;

  // The initialisers, in the order in which the file has them.
  const std::vector<Initializer>& initializers() const { return initializers_; }
  std::vector<Port> inputs() const;
  std::vector<Port> outputs() const;
  const std::optional<Obstacle>& obstacle() const { return obstacle_; }

  // Applies the model. `next_key` gives the key of each random draw. If the model has an Obstacle,
  // this refuses weights that might be learnt, which are run-time weights in training mode or under
  // a derivative.
  Result Apply(ir::Builder& builder, const Weights& weights, const Tensors& inputs, Mode mode,
               const std::function<Key()>& next_key) const;

 private:
  void Load(onnx::ModelProto read, const std::vector<std::string>& frozen);
  void CheckWeights(const Weights& weights) const;
  void CheckTrainable(const Weights& weights, Mode mode) const;

  std::string name_;
  std::shared_ptr<const onnx::ModelProto> proto_;
  std::vector<Initializer> initializers_;
  std::shared_ptr<const Amendments> amendments_;
  bool has_frozen_ = false;
  bool is_checked_ = false;  // See torch/checked.h.
  bool has_fixed_draws_ = false;
  std::optional<Obstacle> obstacle_;
  std::optional<Obstacle> obstacle_to_training_mode_;
};

// Returns the bytes of the model at `path`, with the initialisers named in `weights` replaced. The
// result is self-contained, even if the original has external data.
std::string WithWeights(const std::filesystem::path& path, const Weights& weights);

// Lists the ops that have a converter, in alphabetical order.
std::vector<std::string> SupportedOps();

}  // namespace tributary::models

#endif  // TRIBUTARY_COMPILER_ONNX_MODEL_H_
