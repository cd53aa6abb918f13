#ifndef TRIBUTARY_COMPILER_ONNX_NODE_H_
#define TRIBUTARY_COMPILER_ONNX_NODE_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/onnx/model.h"
#include "onnx/onnx_pb.h"
#include "tensor/core_functions.h"

namespace tributary::models {

struct Node;

// The parts of a tensor that was split.
struct Sequence {
  Tensor length;
  // Requires an index from 0 to below the length.
  std::function<Tensor(const Tensor& index)> at;
};

// What flows along an edge of the graph.
struct Operand {
  // The tensor is undefined for an omitted input and for a sequence.
  Tensor tensor;
  // If the tensor is a short vector of sizes, such as [batch, 28, 28], this holds each size as a
  // scalar of its own, so that the compiler still knows the constant ones. Otherwise it is empty.
  Tensors elements;
  std::shared_ptr<const Sequence> sequence;
  // If the tensor is a large weight that has only been widened or transposed, this is the weight as
  // it is stored. Products and lookups read that, so that no step copies it.
  Tensor stored;
  bool is_transposed = false;
};

// Takes a node and the output that ONNX defines for it, and gives the output that its model means.
using Amendment = std::function<Tensor(const Node& node, const Tensor& output)>;
struct Amendments : std::map<const onnx::NodeProto*, Amendment> {};

// What the nodes of one application of a model share.
struct Application {
  ir::Builder& builder;
  const std::function<Key()>& next_key;
  bool is_training;
  const Amendments& amendments;
  const Weights& weights;
  // The running statistics that may change, as they are now.
  Weights statistics;
  // Whether the graph was exported for this mode, so that each dropout does as its node says.
  bool is_for_this_mode = false;
  bool has_fixed_draws = false;
  DType precision = DType::kFloat32;
  Model::Recomputation recomputation = Model::Recomputation::kNone;
  // The model's name, and the line that applies it.
  std::string name;
  std::shared_ptr<const Location> call;
  std::map<std::string, std::shared_ptr<const SourceLine>> layers;
};

// One op of a graph, with its inputs. A method throws if the input or attribute that it needs is
// missing.
struct Node {
  const Tensor& operator[](size_t input) const;
  std::optional<Tensor> Optional(size_t input) const;
  Tensors All() const;
  // Reads an input that is a list of integers, which may be known only at run time.
  Shape Sizes(size_t input) const;
  // An input that must be known at compile time.
  const Tensor& Constant(size_t input) const;
  Dims ConstantInts(size_t input) const;
  // Reads the axes from that input, or from the attribute that older opsets use instead.
  std::optional<Dims> AxesOr(size_t input) const;

  // Returns the attribute, or its default from the op's schema, or null if there is neither.
  const onnx::AttributeProto* Find(const std::string& name) const;
  const onnx::AttributeProto& Attribute(const std::string& name) const;
  // These give `fallback` where this opset has no such attribute.
  int64_t Int(const std::string& name, std::optional<int64_t> fallback = {}) const;
  bool Flag(const std::string& name) const { return Int(name, 0) != 0; }
  double Float(const std::string& name) const { return Attribute(name).f(); }
  const std::string& String(const std::string& name) const { return Attribute(name).s(); }
  std::optional<Dims> Ints(const std::string& name) const;
  // Returns the position of the attribute's value in `options`, or 0 if there is no such attribute.
  int Choice(const std::string& name, const std::vector<std::string>& options) const;
  // The attribute "axis", counted from the front of the first input.
  int Axis() const { return NormalAxis(Int("axis"), (*this)[0].rank()); }

  bool is_training() const { return application.is_training; }
  // Whether anything reads that output.
  bool IsRead(size_t output) const { return output < read.size() && read[output]; }

  const onnx::NodeProto& proto;
  int opset;
  Application& application;
  std::vector<Operand> inputs;
  std::vector<bool> read;
};

// Computes the outputs of a node. It may omit trailing outputs that nothing reads.
using Converter = std::function<Tensors(const Node&)>;

class Converters {
 public:
  static const Converters& Get();

  template <typename Function>
  void Add(std::string op, Function convert) {
    all_.emplace(std::move(op), [convert = std::move(convert)](const Node& node) {
      return Tensors{convert(node)};
    });
  }
  const std::map<std::string, Converter>& all() const { return all_; }

 private:
  std::map<std::string, Converter> all_;
};

// Each of these is defined in the file of ops/ that is named after it.
void AddElementwise(Converters& table);
void AddIndexing(Converters& table);
void AddLayers(Converters& table);
void AddRandom(Converters& table);
void AddRecurrent(Converters& table);
void AddReductions(Converters& table);
void AddResize(Converters& table);
void AddShapes(Converters& table);
void AddWindows(Converters& table);

}  // namespace tributary::models

#endif  // TRIBUTARY_COMPILER_ONNX_NODE_H_
