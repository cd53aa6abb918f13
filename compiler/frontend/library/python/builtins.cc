#include <algorithm>
#include <utility>

#include "absl/strings/strip.h"
#include "compiler/frontend/calls/op_call.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/python/attributes.h"
#include "compiler/frontend/python/items.h"
#include "compiler/frontend/python/iteration.h"
#include "compiler/frontend/python/operators.h"
#include "compiler/frontend/values/text.h"
#include "tensor/core_functions.h"
#include "tensor/ops/op_table.h"

namespace tributary::frontend {
namespace {

// A half goes to the even neighbour.
Object Round(Interpreter& in, const Objects& a) {
  const Tensor x = RequireTensor(a[0], "what is rounded");
  if (IsAbsent(a[1]))
    return Convert(in, Apply("ops.round", {x}), {.dtype = DType::kInt64, .weak = true});
  if (!x.weak()) return CallOp(in, *OpTable::Get().Find("round"), {a});
  const Tensor digits = AsIndex(RequireTensor(a[1], "the number of digits"));
  if (IsFloating(x.dtype())) return Apply("ops.round_to_digits", {x, digits});
  const Tensor unit = Pow(10, Maximum(-digits, 0));
  const Tensor below = FloorDivide(x, unit);
  const Tensor rest = Remainder(x, unit);
  return (below + (rest + Remainder(below, 2) > unit - rest)) * unit;
}

Object IsInstance(Interpreter& in, const Objects& a) {
  const NestingGuard guard;
  const Object& type = a[1];
  if (type.As<Tuple>()) {
    return Tensor::Bool(std::ranges::any_of(*ItemsOf(type), [&](const Object& one) {
      return IsKnownTrue(in, IsInstance(in, {a[0], one}), "the answer");
    }));
  }
  const auto* tuple = a[0].As<Tuple>();
  if (type.As<RecordClass>()) return Tensor::Bool(tuple && tuple->record_class == type);
  const std::string name = type.As<Builtin>() ? type.As<Builtin>()->signature.name : "";
  if (name == "tuple") return Tensor::Bool(tuple != nullptr);
  if (name == "list") return Tensor::Bool(a[0].As<List>());
  if (name == "dict") return Tensor::Bool(a[0].As<Dict>());
  if (name == "range") return Tensor::Bool(a[0].As<Range>());
  if (name == "slice") return Tensor::Bool(a[0].As<SliceIndex>());
  const auto* annotation = type.As<Annotation>();
  if (annotation == nullptr || !annotation->type.is_tensor())
    throw Error("type", Describe(type), " is not a class");
  const TensorSpec& wanted = annotation->type.spec();
  if (wanted.dtype == DType::kString) return Tensor::Bool(IsText(a[0]));
  const auto* x = a[0].As<Tensor>();
  const bool bool_as_int =
      x && x->weak() && wanted.weak && x->dtype() == DType::kBool && IsInteger(wanted.dtype);
  return Tensor::Bool(x && (x->spec() == wanted || bool_as_int));
}

Native Print(std::function<void(const std::string&)> print) {
  return [print = std::move(print)](Interpreter& in, const Objects& a) {
    Tensors parts;
    for (const Object& value : *ItemsOf(a[0])) {
      if (!parts.empty()) parts.push_back(IsAbsent(a[1]) ? Text(" ") : ToText(a[1], false));
      parts.push_back(ToText(value, false));
    }
    if (!IsAbsent(a[2])) {
      std::string_view end = RequireStr(a[2], "end");
      if (!absl::ConsumeSuffix(&end, "\n")) {
        throw Error("unsupported",
                    "each print ends its line, since those of many clients are interleaved")
            .Help("join the parts in one f-string");
      }
      parts.push_back(Text(std::string(end)));
    }
    const Object line = Concatenate(in, parts);
    if (!in.builder().in_scope() && line.As<Str>()) {
      if (print) print(line.As<Str>()->text);
    } else {
      in.builder().Call(ir::IntrinsicId::kPrint, ir::ToExpr(ToText(line, false)));
    }
    return None{};
  };
}

void AddContainers(Namespace& names) {
  names.Define(
      "tuple(iterable=None, /)",
      [](Interpreter& in, const Objects& a) {
        return Tuple{a[0].defined() ? Drain(in, a[0]) : Objects()};
      },
      TupleAnnotation);
  names.Define("list(iterable=None, /)", [](Interpreter& in, const Objects& a) {
    return a[0].defined() ? Collect(in, a[0]) : in.store().NewList({});
  });
  names.Define("dict(source=None, /, **named)", [](Interpreter& in, const Objects& a) {
    Entries entries;
    if (a[0].defined()) Update(in, entries, a[0]);
    Update(in, entries, a[1]);
    return in.store().NewDict(std::move(entries));
  });
  names.Define("slice(start_or_stop, stop=None, step=None, /)", [](Interpreter&, const Objects& a) {
    return a[1].defined() ? MakeSlice({a[0], a[1], a[2]}) : MakeSlice({Object(), a[0], Object()});
  });
}

void AddNumbers(Namespace& names) {
  for (const auto& [name, dtype] :
       {std::pair{"bool", DType::kBool}, {"int", DType::kInt64}, {"float", DType::kFloat64}}) {
    names.Add(name, Annotation{ir::Type::Tensor({.dtype = dtype, .weak = true})});
  }
  names.Add("abs", OpFunction{OpTable::Get().Find("abs")});
  names.Add("pow", OpFunction{OpTable::Get().Find("pow")});
  names.Define("round(number, ndigits=None)", Round);
  names.Define("divmod(a, b, /)", [](Interpreter& in, const Objects& a) {
    return Tuple{{ApplyBinary(in, "//", a[0], a[1]), ApplyBinary(in, "%", a[0], a[1])}};
  });
}

}  // namespace

Namespace PythonBuiltins(std::function<void(const std::string&)> print) {
  Namespace names;
  AddContainers(names);
  AddNumbers(names);
  AddIteration(names);
  for (const auto& [name, kind] : {std::pair{"property", Descriptor::Kind::kProperty},
                                   {"staticmethod", Descriptor::Kind::kStatic},
                                   {"classmethod", Descriptor::Kind::kClass}}) {
    names.Define(absl::StrCat(name, "(function, /)"),
                 [kind](Interpreter&, const Objects& a) { return Descriptor{kind, a[0]}; });
  }
  names.Define("format(value, format_spec='', /)", [](Interpreter&, const Objects& a) {
    return FromTensor(FormatValue(a[0], a[1].defined() ? RequireStr(a[1], "a format") : ""));
  });
  names.Define("callable(object, /)", [](Interpreter& in, const Objects& a) {
    const Object& x = a[0];
    return Tensor::Bool(x.As<Function>() || x.As<Builtin>() || x.As<OpFunction>() ||
                        x.As<Partial>() || x.As<RecordClass>() || x.As<Computation>() ||
                        x.As<Annotation>() || CallMethodOf(in, x).defined());
  });
  names.Add("str", Annotation{ir::Type::Scalar(DType::kString)});
  // Tributary never runs a file as a script.
  names.Add("__name__", Str{"__tributary__"});
  names.Define("repr(object, /)",
               [](Interpreter&, const Objects& a) { return FromTensor(ToText(a[0], true)); });
  names.Define("print(*values, sep=' ', end='\\n', flush=False)", Print(std::move(print)));
  names.Define("isinstance(object, classinfo, /)", IsInstance);
  names.Define("hasattr(object, name, /)", [](Interpreter& in, const Objects& a) {
    return Tensor::Bool(FindAttribute(in, a[0], RequireStr(a[1], "the name")).defined());
  });
  names.Define("getattr(object, name, default=..., /)", [](Interpreter& in, const Objects& a) {
    const Object found =
        (a[2].defined() ? FindAttribute : GetAttribute)(in, a[0], RequireStr(a[1], "the name"));
    return found.defined() ? found : a[2];
  });
  return names;
}

}  // namespace tributary::frontend
