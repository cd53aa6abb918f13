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

#include "compiler/ir/asset.h"
#include "compiler/ir/builder.h"

namespace onnx {
class ModelProto;
}  // namespace onnx

// Models in the ONNX format. Everything here throws an Error on a model that it refuses.
namespace tributary::models {

struct Amendments;
struct ModelFile;

inline constexpr double kFixedUniform = 0x1p-10;
inline constexpr double kFixedNormal = 0.5;

using Weights = std::map<std::string, Tensor>;

// Throws unless `name` is that of float32 or of a 16-bit float.
DType PrecisionNamed(std::string_view name);

struct ModelOptions {
  // These list initialisers, or whole layers. In a name, `*` matches any text. If `trainable` is
  // given, it has the only ones that are trained. Those of `frozen` never are.
  std::vector<std::string> frozen;
  std::optional<std::vector<std::string>> trainable;
  // The dtype in which frozen weights are kept. In bfloat16, the factors of products have it too.
  // By default it is what the file states.
  std::optional<DType> precision;
};

// A model's file, and the side file beside it, which is empty unless the model is large.
struct ModelBytes {
  // `path` must be the destination for which these were made.
  absl::Status Write(const std::filesystem::path& path) const;

  std::string file;
  absl::Cord side_file;
};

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
    // As the graph declares it. The value of a weight that has 16 bits there is float32.
    DType dtype;
    std::shared_ptr<Asset> asset;  // Set for a large frozen weight of a large model.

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

  // What a backward pass computes again, block by block, instead of keeping it.
  enum class Recomputation { kNone, kAllButProducts, kAll };

  struct Result {
    Tensors outputs;
    // The running statistics that training has changed.
    Weights statistics;
  };

  explicit Model(const std::filesystem::path& path, const ModelOptions& options = {});

  // The same for the bytes of a file that has no side file. `elements` has those of any
  // initialisers that it leaves out, and the model shares their memory. Messages call it `name`.
  Model(std::string name, std::string_view bytes, Weights elements,
        const ModelOptions& options = {});

  // Returns the same model with Recomputation::kAll.
  Model Checkpointed() const;
  // Returns a model whose dropouts keep every element, and whose other draws are kFixedUniform and
  // kFixedNormal. It can be compared with a module that is changed in the same way.
  Model WithFixedDraws() const;

  // The initialisers, in the order in which the file has them.
  const std::vector<Initializer>& initializers() const { return initializers_; }
  std::vector<Port> inputs() const;
  std::vector<Port> outputs() const;
  const std::optional<Obstacle>& obstacle() const { return obstacle_; }

  // Whether training differs from evaluation, as with dropout or batch normalisation.
  bool has_two_modes() const { return has_two_modes_; }
  bool has_fixed_draws() const { return has_fixed_draws_; }

  // Returns the files to write to `destination`, with `weights` in place of the first ones.
  ModelBytes Encode(const Weights& weights, const std::filesystem::path& destination) const;

  // Applies the model. `next_key` gives the key of each random draw. If the model has an Obstacle,
  // this refuses weights that might be learnt, which are run-time weights in training mode or under
  // a derivative.
  Result Apply(ir::Builder& builder, const Weights& weights, const Tensors& inputs, Mode mode,
               const std::function<Key()>& next_key) const;

 private:
  void Load(ModelFile file, const ModelOptions& options);
  void ArrangeStorage(const ModelFile& file);
  void CheckWeights(const Weights& weights) const;
  void CheckTrainable(const Weights& weights, Mode mode) const;

  std::string name_;
  std::shared_ptr<const onnx::ModelProto> proto_;
  std::vector<Initializer> initializers_;
  std::shared_ptr<const Amendments> amendments_;
  bool has_frozen_ = false;
  bool is_checked_ = false;  // See torch/checked.h.
  bool has_fixed_draws_ = false;
  bool has_two_modes_ = false;
  // Whether products and lookups read its weights as they are stored.
  bool reads_in_place_ = false;
  DType precision_ = DType::kFloat32;
  Recomputation recomputation_ = Recomputation::kNone;
  std::optional<Obstacle> obstacle_;
  std::optional<Obstacle> obstacle_to_training_mode_;
};

// Returns the files of the model at `path`, with the initialisers named in `weights` replaced, to
// be written to `destination`.
ModelBytes WithWeights(const std::filesystem::path& path, const Weights& weights,
                       const std::filesystem::path& destination);

// Lists the ops that have a converter, in alphabetical order.
std::vector<std::string> SupportedOps();

}  // namespace tributary::models

#endif  // TRIBUTARY_COMPILER_ONNX_MODEL_H_
