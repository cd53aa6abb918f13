#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/error.h"
#include "base/files.h"
#include "compiler/encoding.h"
#include "compiler/ir/assignability.h"
#include "compiler/ir/blocks.h"
#include "proto/program.pb.h"
#include "tensor/ops/op_table.h"

namespace tributary {
namespace {

// Checking a node takes at most as many steps as its size. A node may be used many times, so a
// small file could still need a great deal of work.
constexpr int64_t kMaxWork = int64_t{1} << 29;
constexpr int kMaxCallDepth = 1000;

template <typename... Parts>
[[noreturn]] void Malformed(const Parts&... message) {
  throw Error("malformed", message...);
}

template <typename Row>
const Row& At(const std::vector<Row>& table, uint32_t index) {
  if (index >= table.size()) Malformed("index ", index, " does not refer to an earlier entry");
  return table[index];
}

template <typename Enum>
Enum FromStored(int stored, Enum last, const char* what) {
  if (stored < 1 || stored - 1 > static_cast<int>(last)) Malformed("unknown ", what);
  return static_cast<Enum>(stored - 1);
}

DType ReadDType(int stored) {
  const std::optional<DType> dtype = DTypeStoredAs(stored);
  if (!dtype) Malformed("unknown dtype");
  return *dtype;
}

Attribute ReadAttribute(const v1::Attribute& in) {
  if (in.has_flag()) return in.flag();
  if (in.has_integer()) return in.integer();
  if (in.has_integers()) return Dims(in.integers().values().begin(), in.integers().values().end());
  if (in.has_text()) return in.text();
  return ReadDType(in.dtype());
}

Tensor ReadTensor(const v1::Node::Literal& in, const ir::Type& type) {
  if (!type.is_tensor() || !type.spec().is_static()) Malformed("a literal cannot be ", type);
  const TensorSpec& spec = type.spec();
  const bool strings = spec.dtype == DType::kString;
  if (strings ? in.strings_size() != spec.size()
              : in.content().size() != spec.size() * Width(spec.dtype)) {
    Malformed("a literal does not have the elements of ", type);
  }
  if (spec.dtype == DType::kBool &&
      in.content().find_first_not_of(std::string("\0\1", 2)) != std::string::npos) {
    Malformed("a boolean is neither 0 nor 1");
  }
  Tensor tensor = Tensor::Allocate(spec);
  if (strings) {
    std::ranges::copy(in.strings(), tensor.mutable_data<std::string>());
  } else {
    std::memcpy(tensor.mutable_data(), in.content().data(), in.content().size());
  }
  return tensor;
}

class Decoder {
 public:
  explicit Decoder(const Assets& known) {
    for (const std::shared_ptr<Asset>& asset : known)
      assets_.try_emplace({asset->sha256(), ir::Type::Tensor(asset->spec())}, asset);
  }

  Program Read(const v1::Program& in) {
    for (const v1::SourceLine& line : in.lines()) {
      lines_.push_back(
          std::make_shared<SourceLine>(line.file(), line.number() & INT32_MAX, line.text()));
    }
    for (const v1::Location& location : in.locations()) AddLocation(location);
    for (const v1::Type& type : in.types()) types_.push_back(Charge(ReadType(type)));
    for (const v1::Node& node : in.nodes()) AddNode(node);

    if (in.entry_points_size() > 3) Malformed("too many entry points");
    std::vector<ir::Entry> entries;
    for (const v1::EntryPoint& entry : in.entry_points()) entries.push_back(ReadEntry(entry));
    std::vector<Program::Parameter> parameters;
    for (const v1::RunTimeParameter& parameter : in.parameters()) {
      const v1::Number& value = parameter.default_value();
      parameters.push_back({parameter.name(), Constant(parameter.low()), Constant(parameter.high()),
                            value.has_real() ? Tensor(value.real()) : Tensor(value.integer())});
    }
    std::vector<Program::Declaration> computations;
    for (const v1::Declaration& declared : in.computations()) {
      const auto entry = std::ranges::find(entries, declared.name(), &ir::Entry::name);
      const ir::Type type = Charge(At(types_, declared.type()));
      if (entry != entries.end()) CheckDeclared(*entry, type);
      computations.push_back({declared.name(), type});
    }
    return {std::move(entries), std::move(parameters), std::move(computations),
            in.declares_cells()};
  }

 private:
  void Charge(int64_t work) {
    work_ += work;
    if (work_ > kMaxWork) throw Error("limit", "the program is too large");
  }
  ir::Type Charge(ir::Type type) {
    Charge(type.size());
    return type;
  }

  const ir::Expr& Callee(uint32_t index) {
    const ir::Expr& node = At(nodes_, index);
    Charge(node.node().size);
    return node;
  }

  // Analyses find an intrinsic by its calls, so a variable must not stand for one.
  const ir::Expr& Node(uint32_t index) {
    if (At(nodes_, index).As<ir::Intrinsic>()) Malformed("an intrinsic can only be called");
    return Callee(index);
  }
  std::optional<ir::Expr> NodeIf(bool present, uint32_t index) {
    return present ? std::optional(Node(index)) : std::nullopt;
  }
  std::vector<ir::Expr> Nodes(const google::protobuf::RepeatedField<uint32_t>& indices) {
    std::vector<ir::Expr> nodes;
    for (const uint32_t index : indices) nodes.push_back(Node(index));
    return nodes;
  }

  Tensor Constant(uint32_t index) {
    const auto* literal = Node(index).As<ir::Literal>();
    if (literal == nullptr || !literal->value.defined()) Malformed("a range is not a literal");
    return literal->value;
  }

  std::shared_ptr<Asset> AssetOf(const std::string& sha256, const ir::Type& type) {
    if (!type.is_tensor()) Malformed("an asset cannot be ", type);
    std::shared_ptr<Asset>& asset = assets_[{sha256, type}];
    return asset ? asset : asset = std::make_shared<Asset>(sha256, type.spec());
  }

  void CheckDeclared(const ir::Entry& entry, const ir::Type& declared) {
    const ir::Expr lambda = entry.AsLambda();
    Charge(lambda.node().size);
    if (!ir::IsAssignable(declared, lambda.type()))
      Malformed(entry.name(), " is not of its declared type");
  }

  void AddLocation(const v1::Location& in) {
    Location location{At(lines_, in.line()), static_cast<int>(in.column() & INT32_MAX)};
    if (in.has_caller()) location.caller = At(locations_, in.caller());
    call_depths_.push_back(in.has_caller() ? call_depths_[in.caller()] + 1 : 0);
    if (call_depths_.back() > kMaxCallDepth) Malformed("a chain of calls is too long");
    locations_.push_back(std::make_shared<const Location>(std::move(location)));
  }

  ir::Type ReadType(const v1::Type& in) {
    switch (in.kind_case()) {
      case v1::Type::kTensor: {
        const v1::Type::Tensor& tensor = in.tensor();
        if (tensor.ragged_depth() >= kMaxRank) Malformed("a ragged type is too deep");
        return ir::Type::Tensor({ReadDType(tensor.dtype()),
                                 {tensor.dims().begin(), tensor.dims().end()},
                                 tensor.weak(),
                                 static_cast<uint8_t>(tensor.ragged_depth()),
                                 tensor.secret()});
      }
      case v1::Type::kStructType: {
        std::vector<ir::Type> elements;
        for (const uint32_t index : in.struct_type().elements())
          elements.push_back(At(types_, index));
        const auto& names = in.struct_type().names();
        return ir::Type::Struct(std::move(elements), {names.begin(), names.end()});
      }
      case v1::Type::kSequenceOf:
        return ir::Type::Sequence(At(types_, in.sequence_of()));
      case v1::Type::kStackOf:
        return ir::Type::Stack(At(types_, in.stack_of()));
      case v1::Type::kPlaced:
        return ir::Type::Placed(
            At(types_, in.placed().member()),
            FromStored(in.placed().placement(), ir::Placement::kParties, "placement"),
            in.placed().party());
      case v1::Type::kFunction:
        return ir::Type::Function(in.function().has_parameter()
                                      ? std::optional(At(types_, in.function().parameter()))
                                      : std::nullopt,
                                  At(types_, in.function().result()));
      case v1::Type::KIND_NOT_SET:
        break;
    }
    Malformed("unknown kind of type");
  }

  void AddNode(const v1::Node& in) {
    const Location at = in.has_location() ? *At(locations_, in.location()) : Location();
    const ir::Type stated = Charge(At(types_, in.type()));
    nodes_.push_back(Located(at, [&] { return ReadNode(in, stated, at); }));
    if (nodes_.back().type() != stated) {
      Malformed("node ", nodes_.size() - 1, " is ", nodes_.back().type(), ", but says ", stated);
    }
  }

  ir::Expr ReadNode(const v1::Node& in, const ir::Type& type, const Location& at) {
    switch (in.kind_case()) {
      case v1::Node::kReference:
        return ir::MakeReference(in.reference().name(), type, at);
      case v1::Node::kSelection:
        return ir::MakeSelection(Node(in.selection().source()), in.selection().index(), at);
      case v1::Node::kStructNode:
        return ir::MakeStruct(Nodes(in.struct_node().elements()), type.names(), at);
      case v1::Node::kLambdaNode: {
        const v1::Node::Lambda& stored = in.lambda_node();
        ir::Expr lambda = ir::MakeLambda(NodeIf(stored.has_parameter(), stored.parameter()),
                                         Node(stored.body()), at);
        return stored.name().empty() ? lambda : ir::MakeMemoizedFunction(stored.name(), lambda);
      }
      case v1::Node::kCall:
        return ir::MakeCall(Callee(in.call().function()),
                            NodeIf(in.call().has_argument(), in.call().argument()), at);
      case v1::Node::kBlock:
        return ir::MakeBlock(ReadBindings(in.block().bindings()), Node(in.block().result()), at);
      case v1::Node::kLiteral:
        return type.is_list() ? ir::MakeEmptyList(type, at)
                              : ir::MakeLiteral(ReadTensor(in.literal(), type), at);
      case v1::Node::kData: {
        const auto source =
            FromStored(in.data().source(), ir::Data::Source::kStaleness, "data source");
        if (source == ir::Data::Source::kAsset)
          return ir::MakeAsset(AssetOf(in.data().sha256(), type), at);
        if (source != ir::Data::Source::kParameter) return ir::MakeData(source, at);
        return ir::MakeParameter(in.data().parameter(), type.spec().dtype, at);
      }
      case v1::Node::kIntrinsic: {
        const std::optional<ir::IntrinsicId> id = ir::IntrinsicNamed(in.intrinsic());
        if (!id || !type.is_function() || !type.parameter())
          Malformed("unknown intrinsic ", in.intrinsic());
        return ir::MakeIntrinsic(*id, *type.parameter(), at);
      }
      case v1::Node::kOp: {
        const Op* const op = OpTable::Get().Find(in.op().name());
        if (op == nullptr) Malformed("unknown op ", in.op().name());
        Attributes attributes;
        for (const v1::Attribute& stored : in.op().attributes())
          attributes.push_back(ReadAttribute(stored));
        return ir::MakeOp(*op, Nodes(in.op().operands()), std::move(attributes), at);
      }
      case v1::Node::kIfNode:
        return ir::MakeIf(Node(in.if_node().condition()), Node(in.if_node().then_branch()),
                          Node(in.if_node().else_branch()), at);
      case v1::Node::kWhileNode:
        return ir::MakeWhile(Node(in.while_node().condition()), Node(in.while_node().body()),
                             Node(in.while_node().initial()), at);
      case v1::Node::KIND_NOT_SET:
        break;
    }
    Malformed("unknown kind of building block");
  }

  std::vector<ir::Binding> ReadBindings(const google::protobuf::RepeatedPtrField<v1::Binding>& in) {
    std::vector<ir::Binding> bindings;
    for (const v1::Binding& binding : in)
      bindings.push_back({Node(binding.pattern()), Node(binding.value())});
    return bindings;
  }

  ir::Entry ReadEntry(const v1::EntryPoint& in) {
    ir::Entry::Parts parts{in.name(), {}, {}, ReadBindings(in.finish()), Node(in.result())};
    for (const v1::EntryPoint::Parameter& parameter : in.parameters()) {
      parts.parameters.push_back({parameter.name(), Node(parameter.pattern())});
    }
    for (const v1::Stage& stage : in.stages()) {
      if (!stage.has_mergeable()) Malformed("unknown kind of stage");
      const v1::Stage::Mergeable& form = stage.mergeable();
      parts.stages.push_back({ReadBindings(stage.prepare()), ReadBindings(form.up_to_merge()),
                              Node(form.partial()), Node(form.merge()), Node(form.merged()),
                              ReadBindings(form.after_merge())});
    }
    return ir::Entry(std::move(parts));
  }

  std::vector<std::shared_ptr<const SourceLine>> lines_;
  std::vector<std::shared_ptr<const Location>> locations_;
  std::vector<int> call_depths_;
  std::vector<ir::Type> types_;
  std::vector<ir::Expr> nodes_;
  absl::flat_hash_map<std::pair<std::string, ir::Type>, std::shared_ptr<Asset>> assets_;
  int64_t work_ = 0;
};

}  // namespace

absl::StatusOr<Program> DecodeProgram(std::string_view bytes, const Assets& known) {
  if (bytes.size() > kMaxProgramBytes) return Refused("a compiled program has at most 256 MiB");
  v1::Program stored;
  if (!stored.ParseFromString(bytes) || stored.format_version() == 0) {
    return Refused("this is not a compiled program, or it is damaged");
  }
  if (stored.format_version() > kProgramFormatVersion) {
    return Refused("the program has format version ", stored.format_version(),
                   ", which is newer than this Tributary's ", kProgramFormatVersion);
  }
  return Catch(kRefused, [&] { return Decoder(known).Read(stored); });
}

bool IsCompiledProgram(const std::filesystem::path& path) {
  return DecodeProgram(ReadFile(path, kMaxProgramBytes).value_or("")).ok();
}

}  // namespace tributary
