#include "compiler/frontend/calls/op_call.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/numbers.h"
#include "compiler/autodiff/chunked_loss.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/python/iteration.h"
#include "compiler/frontend/python/operators.h"
#include "compiler/frontend/values/grown.h"
#include "compiler/frontend/values/secrets.h"
#include "compiler/frontend/values/text.h"
#include "tensor/core_functions.h"
#include "tensor/ops/op_table.h"

namespace tributary::frontend {
namespace {

// Defaults in the op table are None, True, False, numbers, quoted strings and dtypes.
Object DefaultValue(const std::string& text) {
  if (text == "True" || text == "False") return Tensor::Bool(text == "True");
  if (text.starts_with('\'')) return Str{text.substr(1, text.size() - 2)};
  if (int64_t integer = 0; absl::SimpleAtoi(text, &integer)) return Tensor(integer);
  if (double real = 0; absl::SimpleAtod(text, &real)) return Tensor(real);
  if (const std::optional<DType> dtype = DTypeNamed(text)) return AsDType(*dtype);
  return None{};
}

Dims ToInts(const Object& value, const std::string& what) {
  Dims integers;
  for (const Object& item : OneOrMany(value)) integers.push_back(RequireConstantInt(item, what));
  return integers;
}

Tensor RequireConstant(const Object& value, const std::string& what) {
  Tensor number = RequireTensor(value, what);
  if (!number.is_dense() || number.rank() > 0 || number.dtype() == DType::kString) {
    throw Error("not-constant", what,
                " must be a number that is known when the program is compiled");
  }
  return number;
}

// The class of the tuple that `op` returns, if its fields have names.
Object ResultClass(const Op& op) {
  static const auto& classes = *new auto([] {
    std::map<std::vector<std::string>, Object> made;
    for (const auto& [name, each] : OpTable::Get().ops()) {
      if (each.fields.empty()) continue;
      RecordClass record{.signature = {"Result"},
                         .defaults = Objects(each.fields.size()),
                         .members = std::make_shared<Frame>()};
      for (const std::string& field : each.fields) record.signature.parameters.push_back({field});
      made.emplace(each.fields, std::move(record));
    }
    return made;
  }());
  return op.fields.empty() ? Object() : classes.at(op.fields);
}

// A list of Python floats must not pass through float32 on its way to another dtype.
struct Elements {
  std::optional<DType> dtype;
  bool beside_float64 = false;
};

bool HoldsFloat64(const Object& value) {
  if (const auto* array = value.As<Tensor>())
    return array->dtype() == DType::kFloat64 && !array->weak();
  const NestingGuard guard;
  return ItemsOf(value) != nullptr && std::ranges::any_of(*ItemsOf(value), HoldsFloat64);
}

Tensor Stacked(const Object& value, std::string_view what, const Elements& elements) {
  if (const auto* range = value.As<Range>()) {
    return range->start + Iota(RangeLength(range->start, range->stop, range->step)) * range->step;
  }
  const Objects* const items = ItemsOf(value);
  if (items == nullptr) return RequireTensor(value, what);
  const NestingGuard guard;
  if (items->empty()) return Placeholder({elements.dtype.value_or(DType::kFloat32), {0}});
  Tensors rows;
  for (const Object& item : *items) {
    const Tensor row = Stacked(item, what, elements);
    const bool stays_wide = elements.beside_float64 && IsFloating(row.dtype()) && row.weak();
    rows.push_back(elements.dtype ? AsType(row, *elements.dtype) : stays_wide ? Strong(row) : row);
  }
  return Stack(rows, 0);
}

Argument ToArgument(Interpreter& in, ArgumentType type, const Object& value,
                    const std::string& what, const Elements& elements) {
  if (type.optional && value.As<None>()) return {};
  switch (type.kind) {
    case ArgumentKind::kTensors: {
      Tensors arrays;
      const Objects items = Drain(in, value);
      const Elements among{.beside_float64 = std::ranges::any_of(items, HoldsFloat64)};
      for (const Object& item : items) arrays.push_back(Stacked(item, what, among));
      return arrays;
    }
    case ArgumentKind::kShape: {
      Shape shape;
      for (const Object& item : OneOrMany(value))
        shape.push_back(AsIndex(RequireTensor(item, what)));
      return shape;
    }
    case ArgumentKind::kKey:
      return value.As<None>() ? in.NextKey() : Key{RequireTensor(value, what)};
    case ArgumentKind::kBool:
      return RequireConstant(value, what).As<bool>();
    case ArgumentKind::kInt:
      return RequireConstantInt(value, what);
    case ArgumentKind::kFloat:
      return RequireConstant(value, what).As<double>();
    case ArgumentKind::kInts:
      return ToInts(value, what);
    case ArgumentKind::kDType:
      return RequireDType(value, what);
    case ArgumentKind::kText:
      return Argument(std::in_place_type<std::string>, RequireStr(value, what));
    case ArgumentKind::kPadding:
      return value.As<Str>() ? Padding(value.As<Str>()->text) : Padding(ToInts(value, what));
    default:
      return Stacked(value, what, elements);
  }
}

// Dropout is off in evaluation, unless the call itself says whether it is training.
void FollowPhase(Interpreter& in, const Op& op, Objects& bound) {
  for (size_t i = 0; i < bound.size(); ++i) {
    const std::string& name = op.signature.parameters[i].name;
    if (DefaultsToPhase(op, name) && !bound[i].defined())
      bound[i] = Tensor::Bool(in.phase().is_training);
    if (name == "dropout_p" && bound[i].defined() && !in.phase().is_training) bound[i] = Object();
  }
}

// Returns what tb.stack or tb.concat gives if its list has grown at run time, and otherwise an
// undefined tensor. For any other op, such a list becomes an array, as it would at compile time.
Tensor TakeGrownLists(Interpreter& in, const Op& op, Objects& bound) {
  for (size_t i = 0; i < bound.size(); ++i) {
    const bool is_several = op.types[i].kind == ArgumentKind::kTensors;
    if (is_several && (bound[i].As<Iterator>() || bound[i].As<Generator>()))
      bound[i] = Collect(in, bound[i]);
    if (GrownOf(bound[i]) == nullptr) continue;
    const Grown items = *GrownOf(bound[i]);
    const bool has_axis = is_several && bound.size() == 2 && bound[1].defined();
    const std::optional<int64_t> axis =
        !has_axis             ? std::optional<int64_t>(0)
        : bound[1].As<None>() ? std::nullopt
                              : std::optional(RequireConstantInt(bound[1], "the axis"));
    if (op.name() == "concat") return ConcatItems(in, items, axis);
    if (is_several && op.name() != "stack") continue;
    // As at compile time, Python's floats make a float32 array unless a dtype is asked for.
    const bool has_dtype = std::ranges::any_of(
        bound, [](const Object& argument) { return argument.As<Annotation>() != nullptr; });
    Tensor stacked = StackItems(in, items);
    if (items.item.type.spec().weak && IsFloating(stacked.dtype()) && !has_dtype)
      stacked = AsType(stacked, DType::kFloat32);
    if (is_several) return axis.value_or(0) == 0 ? stacked : MoveAxis(stacked, 0, *axis);
    bound[i] = stacked;
  }
  return {};
}

}  // namespace

bool DefaultsToPhase(const Op& op, std::string_view parameter) {
  return parameter == "training" && op.name().starts_with("nn.dropout");
}

// The dtype bool is weak, so that `from tributary import bool` does not change what Python's `bool`
// means.
Object AsDType(DType dtype) {
  return Annotation{ir::Type::Tensor({.dtype = dtype, .weak = dtype == DType::kBool})};
}

DType RequireDType(const Object& value, std::string_view what) {
  const auto* annotation = value.As<Annotation>();
  if (annotation == nullptr || !annotation->type.is_tensor() ||
      !annotation->type.spec().is_scalar()) {
    throw Error("type", what, " must be a dtype such as tb.float32, not ", Describe(value));
  }
  return annotation->type.spec().dtype;
}

Tensor ToArray(const Object& value, std::string_view what, std::optional<DType> dtype) {
  return Stacked(value, what, {dtype, HoldsFloat64(value)});
}

Object CallOp(Interpreter& in, const Op& op, Arguments arguments) {
  const std::vector<Signature::Parameter>& parameters = op.signature.parameters;
  Objects bound = BindArguments(op.signature, std::move(arguments), in.store(), true);
  const auto what = [&](size_t i) {
    return absl::StrCat("'", parameters[i].name, "' of ", op.name());
  };
  if (const Tensor joined = TakeGrownLists(in, op, bound); joined.defined()) return joined;
  LetServerMeetSecrets(in, bound);
  FollowPhase(in, op, bound);
  Elements elements;
  for (size_t i = 0; i < bound.size(); ++i) {
    if (!bound[i].defined()) bound[i] = DefaultValue(*parameters[i].default_text);
    if (op.types[i].kind == ArgumentKind::kDType && !bound[i].As<None>())
      elements.dtype = RequireDType(bound[i], what(i));
    elements.beside_float64 |= HoldsFloat64(bound[i]);
  }
  std::vector<Argument> converted;
  converted.reserve(bound.size());
  for (size_t i = 0; i < bound.size(); ++i) {
    // The place of a quantile is found in float64, whatever the values are.
    const Elements own = parameters[i].name == "q" ? Elements{DType::kFloat64} : elements;
    converted.push_back(ToArgument(in, op.types[i], bound[i], what(i), own));
  }
  Tensors operands;
  for (const Argument& argument : converted) {
    if (const auto* operand = std::get_if<Tensor>(&argument)) operands.push_back(*operand);
  }
  in.row_alignment().Check(op, operands);
  if (const std::optional<Tensor> loss = ir::CrossEntropyInChunks(in.builder(), op, converted))
    return *loss;
  Objects results;
  for (const Tensor& result : CallForAll(op, converted)) {
    if (op.name() == "expand_dims") in.row_alignment().NoteNewAxis(operands[0], result);
    if (op.name().starts_with("ops.")) in.row_alignment().NoteNewAxis(result, result);
    if (result.is_dense()) in.Charge(result.size() / 1024);
    results.push_back(FromTensor(result));
  }
  return op.returns_tuple ? Tuple{std::move(results), ResultClass(op)} : results[0];
}

}  // namespace tributary::frontend
