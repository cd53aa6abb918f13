#include "compiler/onnx/graph.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/escaping.h"
#include "compiler/ir/checkpoint.h"
#include "compiler/onnx/blocks.h"
#include "compiler/onnx/model_file.h"
#include "compiler/onnx/sequences.h"
#include "compiler/onnx/shape_arithmetic.h"
#include "compiler/onnx/torch/call.h"
#include "onnx/defs/schema.h"

namespace tributary::models {
namespace {

// libonnx defines these in terms of ops that have converters.
const std::set<std::string>& Defined() {
  static const std::set<std::string> ops = {"AffineGrid",
                                            "Attention",
                                            "BlackmanWindow",
                                            "CenterCropPad",
                                            "HammingWindow",
                                            "HannWindow",
                                            "MeanVarianceNormalization",
                                            "NegativeLogLikelihoodLoss",
                                            "RotaryEmbedding",
                                            "Shrink",
                                            "SoftmaxCrossEntropyLoss",
                                            "Swish",
                                            "ThresholdedRelu"};
  return ops;
}

std::string Describe(const onnx::NodeProto& node) {
  if (const std::string origin = torch::Origin(node); !origin.empty())
    return absl::StrCat(node.op_type(), " from ", origin);
  return node.op_type() + (node.name().empty() ? "" : " node '" + node.name() + "'");
}

const Tensor& TensorOf(const Operand& output) {
  if (!output.tensor.defined()) throw Error("onnx", "an output of a graph is not a tensor");
  return output.tensor;
}

// ONNX 1.21 adds the mask before the soft cap and 1.22 after it, under the same opset.
void CheckAttention(const Node& node) {
  const bool is_masked = node.Optional(3) || node.Flag("is_causal");
  const bool is_capped = node.Find("softcap") != nullptr && node.Float("softcap") != 0;
  const int64_t shown = node.IsRead(3) ? node.Int("qk_matmul_output_mode") : 0;
  if ((is_masked && is_capped) || shown == 1 || shown == 2) {
    throw Error("onnx", "releases of ONNX disagree on whether its mask or its soft cap comes first")
        .Help("export the model with an opset_version below 23");
  }
}

// Gives the nodes of a definition those attributes of `caller` that they refer to. libonnx's own
// expansion leaves out the nodes inside branches.
void PassAttributes(const Node& caller, onnx::GraphProto& body) {
  for (onnx::NodeProto& node : *body.mutable_node()) {
    for (onnx::AttributeProto& attribute : std::exchange(*node.mutable_attribute(), {})) {
      if (attribute.has_g()) PassAttributes(caller, *attribute.mutable_g());
      const onnx::AttributeProto* const value =
          attribute.has_ref_attr_name() ? caller.Find(attribute.ref_attr_name()) : &attribute;
      if (value == nullptr) continue;
      (*node.add_attribute() = *value).set_name(attribute.name());
    }
  }
}

// Returns the place of a node: its PyTorch module, or else its own name.
Location LayerOf(const onnx::NodeProto& node, Application& application) {
  const std::vector<std::string> modules = torch::ModulePaths(node);
  const std::string& name = modules.empty() ? node.name() : modules.back();
  if (modules.empty() && name.empty()) return application.builder.location();
  std::shared_ptr<const SourceLine>& line = application.layers[name];
  if (line == nullptr) {
    line = std::make_shared<const SourceLine>(WithoutControls(
        name.empty() ? application.name : absl::StrCat(application.name, "[", name, "]"), ""));
  }
  return {line, 0, application.call};
}

// Keeps track of a stored weight through a node that only widens or transposes it.
void FollowStored(const Node& node, Operand& output) {
  if (node.inputs.empty() || !node.inputs[0].stored.defined()) return;
  const Operand& input = node.inputs[0];
  const std::string& op = node.proto.op_type();
  const bool transposes = op == "Transpose" && input.stored.rank() == 2 &&
                          node.Ints("perm").value_or(Dims{1, 0}) == Dims{1, 0};
  const bool widens = (op == "Cast" || op == "CastLike") &&
                      (output.tensor.dtype() == input.tensor.dtype() ||
                       output.tensor.dtype() == ComputedDType(input.tensor.dtype()));
  if (!transposes && !widens && op != "Identity") return;
  output.stored = input.stored;
  output.is_transposed = input.is_transposed != transposes;
}

// Changes the inputs of a node to the dtype in which it is better computed. Returns the dtype that
// its first output must then be converted to.
std::optional<DType> ChooseDType(Node& node) {
  if (node.inputs.empty() || !node.inputs[0].tensor.defined()) return std::nullopt;
  const std::string& op = node.proto.op_type();
  Operand& first = node.inputs[0];
  const DType declared = first.tensor.dtype();
  if (op == "Gather" && first.stored.defined() && !first.is_transposed) {
    first.tensor = first.stored;
    return declared;
  }
  // These add up squares, which 16 bits would round or overflow.
  if (!Has16Bits(declared) ||
      !(op.ends_with("Normalization") || op.starts_with("Reduce") || op == "LRN"))
    return std::nullopt;
  for (Operand& input : node.inputs) {
    if (input.tensor.defined() && Has16Bits(input.tensor.dtype()))
      input = {AsType(input.tensor, DType::kFloat32)};
  }
  return declared;
}

// Evaluates the nodes of one graph. A branch also sees the names of the graphs around it.
class Scope {
 public:
  Scope(const onnx::GraphProto& graph, int opset, Application& application, Bindings bindings,
        const Scope* outer = nullptr)
      : graph_(graph),
        opset_(opset),
        application_(application),
        bindings_(std::move(bindings)),
        outer_(outer) {
    for (const onnx::TensorProto& stored : graph.initializer()) {
      if (!bindings_.contains(stored.name())) bindings_[stored.name()] = {ToTensor(stored)};
    }
    for (const onnx::ValueInfoProto& output : graph.output()) read_.insert(output.name());
    ForEachNode(graph, [this](const onnx::NodeProto& node) {
      read_.insert(node.input().begin(), node.input().end());
      for (const onnx::AttributeProto& attribute : node.attribute()) {
        for (const auto& output : attribute.g().output()) read_.insert(output.name());
      }
    });
    read_.erase("");
  }

  // Each of `checkpoints` becomes one.
  std::vector<Operand> Run(const std::vector<Block>& checkpoints = {}) {
    int next = 0;
    for (const Block& block : checkpoints) {
      Run(Block{std::exchange(next, block.end), block.begin});
      RunAsCheckpoint(block);
    }
    Run(Block{next, graph_.node_size()});
    std::vector<Operand> outputs;
    for (const onnx::ValueInfoProto& output : graph_.output())
      outputs.push_back(Find(output.name()));
    return outputs;
  }

 private:
  const Operand& Find(const std::string& name) const {
    const auto found = bindings_.find(name);
    if (found != bindings_.end()) return found->second;
    if (outer_ == nullptr) throw Error("onnx", "'", name, "' is read before anything computes it");
    return outer_->Find(name);
  }

  void Run(Block block) {
    for (int i = block.begin; i < block.end; ++i) {
      try {
        Run(graph_.node(i));
      } catch (Error& error) {
        error.Prefix("in " + Describe(graph_.node(i)) + ": ");
        throw;
      }
    }
  }

  void RunAsCheckpoint(Block block) {
    std::vector<Tensor*> made;
    const auto trace = [&] {
      const Weights before = application_.statistics;
      Run(block);
      for (int i = block.begin; i < block.end; ++i) {
        for (const std::string& name : graph_.node(i).output()) {
          if (!read_.contains(name)) continue;
          Operand& output = bindings_.at(name);
          made.insert(made.end(), {&output.tensor, &output.stored});
          for (Tensor& element : output.elements) made.push_back(&element);
        }
      }
      for (auto& [name, statistic] : application_.statistics) {
        if (!statistic.Is(before.at(name))) made.push_back(&statistic);
      }
      std::erase_if(made, [](const Tensor* x) {
        return !x->defined() || !ir::ToExpr(*x).As<ir::Reference>();
      });
      std::vector<ir::Expr> results;
      results.reserve(made.size());
      for (const Tensor* const x : made) results.push_back(ir::ToExpr(*x));
      return ir::MakeStruct(std::move(results));
    };
    ir::Builder& builder = application_.builder;
    const ir::Checkpoint checkpoint{
        builder.Function(ir::Builder::ScopeKind::kInline, trace),
        application_.recomputation == Model::Recomputation::kAllButProducts};
    const std::vector<ir::Expr> results =
        ir::Leaves(builder.Call(ir::IntrinsicId::kCheckpoint, checkpoint.ToStruct()));
    for (size_t i = 0; i < made.size(); ++i) *made[i] = ir::ToTensor(results[i]);
  }

  void Run(const onnx::NodeProto& proto) {
    const auto at = application_.builder.At(LayerOf(proto, application_));
    Node node{proto, opset_, application_};
    for (const std::string& name : proto.input())
      node.inputs.push_back(name.empty() ? Operand() : Find(name));
    for (const std::string& name : proto.output()) node.read.push_back(read_.contains(name));
    const std::optional<DType> declared = ChooseDType(node);
    std::vector<Operand> outputs = Convert(node);
    const auto amendment = application_.amendments.find(&proto);
    if (amendment != application_.amendments.end() && !outputs.empty() &&
        outputs[0].tensor.defined() && outputs[0].elements.empty()) {
      outputs[0].tensor = amendment->second(node, outputs[0].tensor);
    } else if (!outputs.empty()) {
      FollowStored(node, outputs[0]);
    }
    if (declared && outputs[0].elements.empty())
      outputs[0].tensor = AsType(outputs[0].tensor, *declared);
    for (int i = 0; i < proto.output_size(); ++i) {
      if (!node.IsRead(i)) continue;
      if (i >= outputs.size()) throw Error("onnx", "its output ", i, " is not supported");
      bindings_[proto.output(i)] = outputs[i];
    }
  }

  std::vector<Operand> Convert(const Node& node) const {
    const std::string& op = node.proto.op_type();
    if (op == "Shape" || op == "Size") return {Measure(node)};
    if (op == "If") return Branch(node);
    if (SequenceOps().contains(op)) return {SequenceOps().at(op)(node)};
    if (op == "Attention") CheckAttention(node);
    if (Defined().contains(op)) return Expand(node);
    const auto found = Converters::Get().all().find(op);
    if (found == Converters::Get().all().end()) throw Error("onnx", "this op is not supported");
    if (auto followed = FollowSizes(node, found->second)) return *std::move(followed);
    std::vector<Operand> outputs;
    for (const Tensor& output : found->second(node)) outputs.push_back({Strong(output)});
    return outputs;
  }

  std::vector<Operand> Branch(const Node& node) const {
    const auto run = [&](const char* branch) {
      return Scope(node.Attribute(branch).g(), opset_, application_, {}, this).Run();
    };
    const Tensor condition = Reshape(AsType(node[0], DType::kBool), {});
    if (condition.is_dense()) return run(condition.As<bool>() ? "then_branch" : "else_branch");
    const Weights statistics = std::exchange(application_.statistics, {});
    const auto trace = [&](const char* branch) {
      std::vector<ir::Expr> results;
      for (const Operand& result : run(branch)) results.push_back(ir::ToExpr(TensorOf(result)));
      return ir::MakeStruct(std::move(results));
    };
    const ir::Expr chosen = application_.builder.Branch(
        condition, [&] { return trace("then_branch"); }, [&] { return trace("else_branch"); });
    application_.statistics = statistics;
    std::vector<Operand> outputs;
    for (const ir::Expr& leaf : ir::Leaves(chosen)) outputs.push_back({ir::ToTensor(leaf)});
    return outputs;
  }

  onnx::FunctionProto Definition(const Node& node) const {
    const onnx::OpSchema& schema = *onnx::OpSchemaRegistry::Schema(node.proto.op_type(), opset_);
    if (schema.HasFunction()) return *schema.GetFunction();
    std::vector<onnx::TypeProto> types(node.inputs.size());
    for (size_t i = 0; i < types.size(); ++i) {
      if (!node.Optional(i)) continue;
      onnx::TypeProto::Tensor& type = *types[i].mutable_tensor_type();
      type.set_elem_type(ToElementType(node[i].dtype()));
      for (const int64_t size : node[i].dims()) {
        onnx::TensorShapeProto::Dimension& dim = *type.mutable_shape()->add_dim();
        if (size != kUnknown) dim.set_dim_value(size);
      }
    }
    onnx::FunctionProto function;
    if (!schema.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(node.proto, types),
                                              function)) {
      throw Error("onnx", "libonnx does not define it for these inputs and attributes");
    }
    return function;
  }

  std::vector<Operand> Expand(const Node& node) const {
    onnx::FunctionProto function;
    try {
      function = Definition(node);
    } catch (const Error&) {
      throw;
    } catch (const std::exception& fault) {
      throw Error("onnx", fault.what());
    }
    onnx::GraphProto body;
    *body.mutable_node() = function.node();
    PassAttributes(node, body);
    Bindings inputs;
    for (int i = 0; i < function.input_size(); ++i)
      inputs[function.input(i)] = i < node.inputs.size() ? node.inputs[i] : Operand();
    for (int i = 0; i < function.output_size(); ++i) {
      if (node.IsRead(i)) body.add_output()->set_name(function.output(i));
    }
    const std::vector<Operand> read =
        Scope(body, StandardOpset(function.opset_import()), application_, std::move(inputs)).Run();
    std::vector<Operand> outputs(function.output_size());
    auto next = read.begin();
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (node.IsRead(i)) outputs[i] = *next++;
    }
    return outputs;
  }

  const onnx::GraphProto& graph_;
  const int opset_;
  Application& application_;
  Bindings bindings_;
  const Scope* const outer_;
  std::set<std::string> read_;
};

}  // namespace

std::vector<std::string> SupportedOps() {
  std::set<std::string> ops = Defined();
  ops.insert({"If", "Shape", "Size"});
  for (const auto& [op, convert] : SequenceOps()) ops.insert(op);
  for (const auto& [op, convert] : Converters::Get().all()) ops.insert(op);
  return {ops.begin(), ops.end()};
}

void ForEachNode(const onnx::GraphProto& graph,
                 const std::function<void(const onnx::NodeProto&)>& visit) {
  for (const onnx::NodeProto& node : graph.node()) {
    visit(node);
    for (const onnx::AttributeProto& attribute : node.attribute())
      ForEachNode(attribute.g(), visit);
  }
}

void CheckOps(const onnx::GraphProto& graph, int opset) {
  const std::vector<std::string> supported = SupportedOps();
  // Each unsupported op, with the first node that uses it.
  std::map<std::string, const onnx::NodeProto*> unsupported;
  ForEachNode(graph, [&](const onnx::NodeProto& node) {
    if (!IsStandardDomain(node.domain())) {
      unsupported.try_emplace(node.domain() + "." + node.op_type(), &node);
    } else if (!std::ranges::binary_search(supported, node.op_type())) {
      unsupported.try_emplace(node.op_type(), &node);
    }
  });
  if (!unsupported.empty()) {
    std::string nodes;
    for (const auto& [op, node] : unsupported) {
      const std::string domain = op.substr(0, op.size() - node->op_type().size());
      absl::StrAppend(&nodes, "\n  ", domain, Describe(*node));
    }
    throw Error("onnx", "these ops are not supported:", nodes)
        .Help("export the model without them, and write that part in the program");
  }
  ForEachNode(graph, [opset](const onnx::NodeProto& node) {
    const onnx::OpSchema* const schema = onnx::OpSchemaRegistry::Schema(node.op_type(), opset);
    if (schema == nullptr) throw Error("onnx", "opset ", opset, " has no ", node.op_type());
    try {
      // Verify rejects a deprecated op, although its meaning is well defined.
      if (!schema->Deprecated()) schema->Verify(node);
    } catch (const std::exception& fault) {
      throw Error("onnx", "in ", Describe(node), ": ", fault.what());
    }
  });
}

Tensors Evaluate(const onnx::GraphProto& graph, int opset, Bindings bindings,
                 Application& application) {
  Tensors outputs;
  const bool recomputes = application.recomputation != Model::Recomputation::kNone &&
                          application.builder.derivatives() > 0;
  Scope scope(graph, opset, application, std::move(bindings));
  for (const Operand& output : scope.Run(recomputes ? BlocksOf(graph) : std::vector<Block>()))
    outputs.push_back(TensorOf(output));
  return outputs;
}

}  // namespace tributary::models
