#include <algorithm>
#include <utility>

#include "base/spelling.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/python/attributes.h"
#include "compiler/frontend/python/items.h"
#include "compiler/frontend/python/iteration.h"
#include "compiler/frontend/python/left_out.h"
#include "compiler/frontend/python/operators.h"
#include "compiler/frontend/values/text.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {

Object Interpreter::Evaluate(const syntax::Expression& expression) {
  return At(expression.location, [&] {
    return std::visit([this](const auto& kind) { return this->Evaluate(kind); }, expression.kind);
  });
}

// Only the truth of `a and b` matters here, so its operands need not have one type.
Tensor Interpreter::EvaluateCondition(const syntax::Expression& expression) {
  return At(expression.location, [&] {
    const auto* logical = expression.As<syntax::Logical>();
    if (logical == nullptr) return Truth(*this, Evaluate(expression));
    const Tensor left = EvaluateCondition(*logical->left);
    return *control_
                .Choose(
                    logical->is_and ? left : LogicalNot(left),
                    [&]() -> Object { return EvaluateCondition(*logical->right); },
                    [&]() -> Object { return Tensor::Bool(!logical->is_and); })
                .As<Tensor>();
  });
}

// Evaluates an expression whose value is unused, such as `verbose and print(x)`. Its alternatives
// need not have one type.
void Interpreter::Discard(const syntax::Expression& expression) {
  const auto arm = [this](const syntax::Expression* value) {
    return [this, value] {
      if (value != nullptr) Discard(*value);
      return Flow::Of(Exit::kNext);
    };
  };
  At(expression.location, [&] {
    if (const auto* logical = expression.As<syntax::Logical>()) {
      const Tensor left = EvaluateCondition(*logical->left);
      control_.Branch(logical->is_and ? left : LogicalNot(left), arm(&*logical->right),
                      arm(nullptr));
    } else if (const auto* choice = expression.As<syntax::Conditional>()) {
      control_.Branch(EvaluateCondition(*choice->condition), arm(&*choice->then_value),
                      arm(&*choice->else_value));
    } else {
      Evaluate(expression);
    }
  });
}

Objects Interpreter::EvaluateItems(const syntax::Expressions& items) {
  Objects values;
  for (const syntax::ExpressionPtr& item : items) {
    if (const auto* starred = item->As<syntax::Starred>()) {
      const Objects spread =
          At(item->location, [&] { return Drain(*this, Evaluate(*starred->value)); });
      values.insert(values.end(), spread.begin(), spread.end());
    } else {
      values.push_back(Evaluate(*item));
    }
  }
  return values;
}

Object Interpreter::Evaluate(const syntax::Name& name) {
  if (const CellPtr* const cell = Resolve(name.id)) {
    const Object& value = (*cell)->value();
    if (!value.defined())
      throw Error("unbound-name", "'", name.id, "' is used before it is assigned");
    return value.As<Unusable>() ? Usable(value, "'" + name.id + "'") : value;
  }
  if (Object builtin = world_.FindBuiltin(name.id); builtin.defined()) return builtin;
  RefuseLeftOutBuiltin(name.id);
  std::vector<std::string> names = world_.BuiltinNames();
  for (const Frame* frame = frame_.get(); frame != nullptr; frame = frame->enclosing.get()) {
    for (const auto& [known, cell] : frame->cells) names.push_back(known);
  }
  const bool is_ours = FindAttribute(*this, world_.Import("tributary"), name.id).defined();
  throw Error("unbound-name", "'", name.id, "' is not defined",
              is_ours ? "" : DidYouMean(name.id, names))
      .Help(is_ours ? "add: from tributary import " + name.id : "");
}

Object Interpreter::Evaluate(const syntax::Constant& constant) {
  if (const auto* flag = std::get_if<bool>(&constant.value)) return Tensor::Bool(*flag);
  if (const auto* integer = std::get_if<int64_t>(&constant.value)) return Tensor(*integer);
  if (const auto* real = std::get_if<double>(&constant.value)) return Tensor(*real);
  if (const auto* text = std::get_if<std::string>(&constant.value)) return Str{*text};
  return std::holds_alternative<syntax::Constant::None>(constant.value) ? Object(None{})
                                                                        : Ellipsis{};
}

Object Interpreter::Evaluate(const syntax::FormatString& string) {
  Tensors parts;
  for (const syntax::FormatString::Part& part : string.parts) {
    if (part.value == nullptr) {
      if (!part.text.empty()) parts.push_back(Text(part.text));
      continue;
    }
    const Object value = Evaluate(*part.value);
    const std::string spec = part.spec ? RequireStr(Evaluate(*part.spec), "a format") : "";
    parts.push_back(
        FormatValue(part.conversion ? ToText(value, part.conversion == 'r') : value, spec));
  }
  return Concatenate(*this, parts);
}

Object Interpreter::Evaluate(const syntax::Display& display) {
  Objects items = EvaluateItems(display.items);
  return display.is_list ? store_.NewList(std::move(items)) : Tuple{std::move(items)};
}

Object Interpreter::Evaluate(const syntax::DictDisplay& display) {
  Entries entries;
  for (const auto& [key, value] : display.items) {
    if (key == nullptr) {
      const Object others = Evaluate(*value);
      if (!others.As<Dict>() && !AsPlaced(others))
        throw Error("type", "'**' needs a dict, not ", Describe(others));
      Update(*this, entries, others);
    } else {
      const Object evaluated = Evaluate(*key);
      entries.Set(evaluated, Evaluate(*value));
    }
  }
  return store_.NewDict(std::move(entries));
}

Object Interpreter::Evaluate(const syntax::Starred& /*starred*/) {
  throw Error("syntax", "a '*' belongs in a call, a tuple or a list");
}

Object Interpreter::Evaluate(const syntax::Unary& unary) {
  if (unary.op == "not") return LogicalNot(EvaluateCondition(*unary.operand));
  return ApplyUnary(unary.op, Evaluate(*unary.operand));
}

Object Interpreter::Evaluate(const syntax::Binary& binary) {
  const Object left = Evaluate(*binary.left);
  return ApplyBinary(*this, binary.op, left, Evaluate(*binary.right));
}

Object Interpreter::Evaluate(const syntax::Logical& logical) {
  Object left = Evaluate(*logical.left);
  const Tensor truth = Truth(*this, left);
  return control_.Choose(
      logical.is_and ? truth : LogicalNot(truth), [&] { return Evaluate(*logical.right); },
      [&] { return left; });
}

Object Interpreter::Evaluate(const syntax::Comparison& chain) {
  return CompareFrom(chain, 0, Evaluate(*chain.first));
}

Object Interpreter::CompareFrom(const syntax::Comparison& chain, size_t link, const Object& left) {
  const Object right = Evaluate(*chain.rest[link].second);
  Object holds = Compare(*this, chain.rest[link].first, left, right);
  if (link + 1 == chain.rest.size()) return holds;
  return control_.Choose(
      Truth(*this, holds), [&] { return CompareFrom(chain, link + 1, right); },
      [&] { return holds; });
}

Object Interpreter::Evaluate(const syntax::Conditional& conditional) {
  return control_.Choose(
      EvaluateCondition(*conditional.condition), [&] { return Evaluate(*conditional.then_value); },
      [&] { return Evaluate(*conditional.else_value); });
}

Object Interpreter::Evaluate(const syntax::Lambda& lambda) {
  return MakeFunction(*lambda.definition);
}

Object Interpreter::MakeFunction(const syntax::FunctionDefinition& definition) {
  Function function{&definition, frame_};
  for (const syntax::ExpressionPtr& value : definition.defaults) {
    function.defaults.push_back(value ? Evaluate(*value) : Object());
  }
  return function;
}

Object Interpreter::Evaluate(const syntax::Call& call) {
  const Object callee = Evaluate(*call.function);
  Arguments arguments{EvaluateItems(call.positional)};
  for (const auto& [name, expression] : call.keywords) {
    const Object value = Evaluate(*expression);
    if (name.empty()) {
      std::ranges::move(Spread(Tuple{}, value).keywords, std::back_inserter(arguments.keywords));
    } else {
      arguments.keywords.emplace_back(name, value);
    }
  }
  return Call(callee, std::move(arguments));
}

Object Interpreter::Evaluate(const syntax::Attribute& attribute) {
  return GetAttribute(*this, Evaluate(*attribute.object), attribute.name);
}

Object Interpreter::Evaluate(const syntax::Subscript& subscript) {
  const Object object = Evaluate(*subscript.object);
  return GetItem(*this, object, Evaluate(*subscript.index));
}

Object Interpreter::Evaluate(const syntax::Slice& slice) {
  const auto bound = [this](const syntax::ExpressionPtr& expression) {
    return expression ? Evaluate(*expression) : Object();
  };
  return MakeSlice({bound(slice.start), bound(slice.stop), bound(slice.step)});
}

}  // namespace tributary::frontend
