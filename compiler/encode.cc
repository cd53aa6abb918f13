#include <bit>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/sha256.h"
#include "compiler/encoding.h"
#include "compiler/ir/analysis.h"
#include "proto/program.pb.h"
#include "tensor/ops/op.h"

namespace tributary {
namespace {

static_assert(std::endian::native == std::endian::little);

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Bindings = google::protobuf::RepeatedPtrField<v1::Binding>;

// Stored enums reserve zero for "unspecified", and otherwise follow ours.
template <typename Stored, typename Enum>
constexpr Stored ToStored(Enum value) {
  return static_cast<Stored>(static_cast<int>(value) + 1);
}

// An enumerator put in the middle would change what stored programs mean.
static_assert(ToStored<v1::Type::Placed::Placement>(ir::Placement::kParties) ==
              v1::Type::Placed::PLACEMENT_PARTIES);
static_assert(ToStored<v1::Node::Data::Source>(ir::Data::Source::kStaleness) ==
              v1::Node::Data::SOURCE_STALENESS);

class Encoder {
 public:
  // Without `for_people`, the encoder omits everything that the digest must not depend on.
  // It writes each literal of `replaced` as that asset.
  Encoder(const Program& program, bool for_people,
          ir::ExprMap<std::shared_ptr<Asset>> replaced = {})
      : for_people_(for_people), replaced_(std::move(replaced)) {
    for (const ir::Entry& entry : program.entries()) Add(entry, *out_.add_entry_points());
    for (const Program::Parameter& parameter : program.parameters()) Add(parameter);
    if (!for_people) return;
    out_.set_declares_cells(program.declares_cells());
    for (const auto& [name, type] : program.computations()) {
      v1::Declaration& declaration = *out_.add_computations();
      declaration.set_name(name);
      declaration.set_type(Add(type));
    }
    const bool has_assets = !program.assets().empty() || !replaced_.empty();
    out_.set_format_version(has_assets || has_16_bits_ ? 2 : 1);
  }

  const v1::Program& out() const { return out_; }

 private:
  template <typename Table, typename Row>
  static uint32_t Append(Table* table, Row row) {
    *table->Add() = std::move(row);
    return table->size() - 1;
  }

  void Add(const ir::Entry& entry, v1::EntryPoint& out) {
    out.set_name(entry.name());
    for (const auto& [name, pattern] : entry.parameters()) {
      v1::EntryPoint::Parameter& parameter = *out.add_parameters();
      parameter.set_name(name);
      parameter.set_pattern(Add(pattern));
    }
    for (const ir::Stage& stage : entry.stages()) {
      v1::Stage& stored = *out.add_stages();
      Add(stage.prepare, stored.mutable_prepare());
      v1::Stage::Mergeable& form = *stored.mutable_mergeable();
      Add(stage.up_to_merge, form.mutable_up_to_merge());
      form.set_partial(Add(stage.partial));
      form.set_merge(Add(stage.merge));
      form.set_merged(Add(stage.merged));
      Add(stage.after_merge, form.mutable_after_merge());
    }
    Add(entry.finish(), out.mutable_finish());
    out.set_result(Add(entry.result()));
  }

  void Add(const Program::Parameter& parameter) {
    const auto bound = [this](const Tensor& value) {
      v1::Node node;
      node.set_type(Add(ir::Type::Tensor(value.spec())));
      Fill(ir::Literal{value}, node);
      return Append(out_.mutable_nodes(), std::move(node));
    };
    v1::RunTimeParameter& out = *out_.add_parameters();
    out.set_name(parameter.name);
    out.set_low(bound(parameter.low));
    out.set_high(bound(parameter.high));
    if (!for_people_) return;
    if (parameter.default_value.dtype() == DType::kFloat64) {
      out.mutable_default_value()->set_real(parameter.default_value.As<double>());
    } else {
      out.mutable_default_value()->set_integer(parameter.default_value.As<int64_t>());
    }
  }

  void Add(const std::vector<ir::Binding>& bindings, Bindings* out) {
    for (const ir::Binding& binding : bindings) {
      v1::Binding& stored = *out->Add();
      stored.set_value(Add(binding.value));
      stored.set_pattern(Add(binding.pattern));
    }
  }

  uint32_t Add(const ir::Type& type) {
    if (const auto known = types_.find(type); known != types_.end()) return known->second;
    v1::Type out;
    switch (type.kind()) {
      case ir::Type::Kind::kTensor: {
        const TensorSpec& spec = type.spec();
        v1::Type::Tensor& tensor = *out.mutable_tensor();
        tensor.set_dtype(static_cast<v1::DType>(StoredNumber(spec.dtype)));
        tensor.mutable_dims()->Assign(spec.dims.begin(), spec.dims.end());
        has_16_bits_ |= Has16Bits(spec.dtype);
        tensor.set_weak(spec.weak);
        tensor.set_ragged_depth(spec.ragged_depth);
        tensor.set_secret(spec.secret);
        break;
      }
      case ir::Type::Kind::kStruct:
        out.mutable_struct_type()->mutable_names()->Assign(type.names().begin(),
                                                           type.names().end());
        for (const ir::Type& element : type.elements())
          out.mutable_struct_type()->add_elements(Add(element));
        break;
      case ir::Type::Kind::kSequence:
        out.set_sequence_of(Add(type.member()));
        break;
      case ir::Type::Kind::kStack:
        out.set_stack_of(Add(type.member()));
        break;
      case ir::Type::Kind::kPlaced:
        out.mutable_placed()->set_member(Add(type.member()));
        out.mutable_placed()->set_placement(
            ToStored<v1::Type::Placed::Placement>(type.placement()));
        out.mutable_placed()->set_party(type.party());
        break;
      case ir::Type::Kind::kFunction:
        if (type.parameter()) out.mutable_function()->set_parameter(Add(*type.parameter()));
        out.mutable_function()->set_result(Add(type.result()));
        break;
    }
    return types_[type] = Append(out_.mutable_types(), std::move(out));
  }

  uint32_t Add(const Location& location) {
    const std::tuple key(location.line.get(), location.column, location.caller.get());
    if (const auto known = locations_.find(key); known != locations_.end()) return known->second;
    const auto [line, is_new] = lines_.try_emplace(location.line.get(), out_.lines_size());
    if (is_new) {
      v1::SourceLine& stored = *out_.add_lines();
      stored.set_file(location.line->file);
      stored.set_number(location.line->number);
      stored.set_text(location.line->text);
    }
    v1::Location out;
    out.set_line(line->second);
    out.set_column(location.column);
    if (location.caller && location.caller->known()) out.set_caller(Add(*location.caller));
    return locations_[key] = Append(out_.mutable_locations(), std::move(out));
  }

  uint32_t Add(const ir::Expr& expr) {
    if (const auto known = nodes_.find(expr); known != nodes_.end()) return known->second;
    v1::Node out;
    if (const auto asset = replaced_.find(expr); asset != replaced_.end()) {
      Fill(ir::Data{ir::Data::Source::kAsset, "", asset->second}, out);
    } else {
      std::visit([&](const auto& kind) { Fill(kind, out); }, expr.node().kind);
    }
    out.set_type(Add(expr.type()));
    if (for_people_ && expr.location().known()) out.set_location(Add(expr.location()));
    return nodes_[expr] = Append(out_.mutable_nodes(), std::move(out));
  }

  void Fill(const ir::Reference& variable, v1::Node& out) const {
    out.mutable_reference()->set_name(for_people_ ? variable.name : "");
  }
  void Fill(const ir::Selection& selection, v1::Node& out) {
    out.mutable_selection()->set_source(Add(selection.source));
    out.mutable_selection()->set_index(selection.index);
  }
  void Fill(const ir::Struct& parts, v1::Node& out) {
    v1::Node::Struct& stored = *out.mutable_struct_node();
    for (const ir::Expr& element : parts.elements) stored.add_elements(Add(element));
  }
  void Fill(const ir::Lambda& lambda, v1::Node& out) {
    if (lambda.parameter) out.mutable_lambda_node()->set_parameter(Add(*lambda.parameter));
    out.mutable_lambda_node()->set_body(Add(lambda.body));
    if (for_people_) out.mutable_lambda_node()->set_name(lambda.name);
  }
  void Fill(const ir::Call& call, v1::Node& out) {
    out.mutable_call()->set_function(Add(call.function));
    if (call.argument) out.mutable_call()->set_argument(Add(*call.argument));
  }
  void Fill(const ir::Block& block, v1::Node& out) {
    Add(block.bindings, out.mutable_block()->mutable_bindings());
    out.mutable_block()->set_result(Add(block.result));
  }
  static void Fill(const ir::Literal& literal, v1::Node& out) {
    v1::Node::Literal& stored = *out.mutable_literal();
    if (!literal.value.defined()) return;
    if (literal.value.dtype() != DType::kString) return stored.set_content(literal.value.bytes());
    for (const std::string& text : literal.value.values<std::string>()) stored.add_strings(text);
  }
  static void Fill(const ir::Data& data, v1::Node& out) {
    out.mutable_data()->set_source(ToStored<v1::Node::Data::Source>(data.source));
    out.mutable_data()->set_parameter(data.name);
    if (data.asset) out.mutable_data()->set_sha256(data.asset->sha256());
  }
  static void Fill(const ir::Intrinsic& intrinsic, v1::Node& out) {
    out.set_intrinsic(ir::Info(intrinsic.id).name);
  }
  void Fill(const ir::OpCall& call, v1::Node& out) {
    v1::Node::Op& stored = *out.mutable_op();
    stored.set_name(call.op->name());
    for (const ir::Expr& operand : call.operands) stored.add_operands(Add(operand));
    for (const Attribute& attribute : call.attributes) Fill(attribute, *stored.add_attributes());
  }
  void Fill(const ir::If& branch, v1::Node& out) {
    out.mutable_if_node()->set_condition(Add(branch.condition));
    out.mutable_if_node()->set_then_branch(Add(branch.then_branch));
    out.mutable_if_node()->set_else_branch(Add(branch.else_branch));
  }
  void Fill(const ir::While& loop, v1::Node& out) {
    out.mutable_while_node()->set_initial(Add(loop.initial));
    out.mutable_while_node()->set_condition(Add(loop.condition));
    out.mutable_while_node()->set_body(Add(loop.body));
  }
  static void Fill(const Attribute& attribute, v1::Attribute& out) {
    if (const auto* flag = std::get_if<bool>(&attribute)) out.set_flag(*flag);
    if (const auto* integer = std::get_if<int64_t>(&attribute)) out.set_integer(*integer);
    if (const auto* dtype = std::get_if<DType>(&attribute))
      out.set_dtype(static_cast<v1::DType>(StoredNumber(*dtype)));
    if (const auto* text = std::get_if<std::string>(&attribute)) out.set_text(*text);
    if (const auto* integers = std::get_if<Dims>(&attribute)) {
      out.mutable_integers()->mutable_values()->Assign(integers->begin(), integers->end());
    }
  }

  const bool for_people_;
  const ir::ExprMap<std::shared_ptr<Asset>> replaced_;
  bool has_16_bits_ = false;
  v1::Program out_;
  absl::flat_hash_map<ir::Type, uint32_t> types_;
  ir::ExprMap<uint32_t> nodes_;
  absl::flat_hash_map<const SourceLine*, uint32_t> lines_;
  absl::flat_hash_map<std::tuple<const SourceLine*, int, const Location*>, uint32_t> locations_;
};

// Protobuf's own serialisation may change between its versions, so the digest has its own: each
// field that is set, by number, as `number count value...`, and then a zero.
void AppendCanonical(const Message& message, absl::Cord& out) {
  const auto number = [&out](int64_t value) {
    out.Append(std::string_view(reinterpret_cast<const char*>(&value), sizeof value));
  };
  const google::protobuf::Reflection& r = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  r.ListFields(message, &fields);
  for (const FieldDescriptor* f : fields) {
    const bool many = f->is_repeated();
    const int count = many ? r.FieldSize(message, f) : 1;
    number(f->number());
    number(count);
    for (int i = 0; i < count; ++i) {
      switch (f->cpp_type()) {
        case FieldDescriptor::CPPTYPE_MESSAGE:
          AppendCanonical(many ? r.GetRepeatedMessage(message, f, i) : r.GetMessage(message, f),
                          out);
          break;
        case FieldDescriptor::CPPTYPE_STRING: {
          std::string text = many ? r.GetRepeatedString(message, f, i) : r.GetString(message, f);
          number(std::ssize(text));
          out.Append(std::move(text));
          break;
        }
        case FieldDescriptor::CPPTYPE_UINT32:
          number(many ? r.GetRepeatedUInt32(message, f, i) : r.GetUInt32(message, f));
          break;
        case FieldDescriptor::CPPTYPE_ENUM:
          number(r.GetEnumValue(message, f));
          break;
        case FieldDescriptor::CPPTYPE_BOOL:
          number(r.GetBool(message, f));
          break;
        default:
          number(many ? r.GetRepeatedInt64(message, f, i) : r.GetInt64(message, f));
      }
    }
  }
  number(0);
}

}  // namespace

std::string EncodeProgram(const Program& program) {
  return Encoder(program, true).out().SerializeAsString();
}

// A program is its encoding, so decoding that is the one way to rebuild every kind of block.
Program StoreLargeConstants(Program program) {
  ir::ExprMap<std::shared_ptr<Asset>> replaced;
  absl::flat_hash_map<std::pair<const void*, Dims>, std::shared_ptr<Asset>> by_memory;
  Assets assets = program.assets();
  int64_t bytes = 0;
  for (const ir::Entry& entry : program.entries()) {
    ir::Visit(entry.AsLambda(), [&](const ir::Expr& node) {
      const auto* literal = node.As<ir::Literal>();
      if (literal == nullptr || !Asset::IsLarge(literal->value) || replaced.contains(node)) return;
      std::shared_ptr<Asset>& asset = by_memory[{literal->value.data(), literal->value.dims()}];
      if (asset == nullptr || asset->spec() != literal->value.spec())
        asset = assets.emplace_back(std::make_shared<Asset>(literal->value));
      replaced.emplace(node, asset);
      bytes += asset->bytes();
    });
  }
  if (bytes <= Asset::kMostInlineBytes) return program;
  absl::StatusOr<Program> stored =
      DecodeProgram(Encoder(program, true, std::move(replaced)).out().SerializeAsString(), assets);
  if (!stored.ok()) throw Error("limit", stored.status().message());
  return *std::move(stored);
}

std::string Digest(const Program& program) {
  absl::Cord canonical;
  AppendCanonical(Encoder(program, false).out(), canonical);
  return Sha256(canonical);
}

}  // namespace tributary
