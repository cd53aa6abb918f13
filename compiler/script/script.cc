#include "compiler/script/script.h"

#include <algorithm>

#include "compiler/frontend/python/attributes.h"
#include "compiler/frontend/python/items.h"
#include "compiler/frontend/python/operators.h"
#include "compiler/frontend/syntax/parser.h"
#include "compiler/frontend/values/text.h"
#include "compiler/script/replay.h"
#include "tensor/ops/op_table.h"

namespace tributary::script {
namespace {

using frontend::Object;

std::unique_ptr<syntax::FunctionDefinition> Parse(const FunctionSource& source) {
  const auto& span = source.lambda;
  return syntax::ParseFunction(span ? TokenizeExpression(source.lines, span->first, span->second)
                                    : Tokenize(source.lines));
}

Object FindNamed(const Replay& replay, const NamedValues& values, const std::string& name) {
  const auto found = std::ranges::find(values, name, &NamedValues::value_type::first);
  return found == values.end() ? Object() : replay.values.at(found->second);
}

// Makes `annotation` read its value from a variable of `frame`, which no source can name.
void Replace(syntax::ExpressionPtr& annotation, const Object& value, frontend::Frame& frame,
             frontend::Store& store) {
  if (annotation == nullptr || !value.defined()) return;
  std::string name = absl::StrCat("annotation ", frame.cells.size() + 1);
  frame.cells.emplace(name, store.NewCell(value));
  annotation =
      std::make_unique<syntax::Expression>(syntax::Name{std::move(name)}, annotation->location);
}

}  // namespace

template <typename Make>
ValueId Script::Add(Make make) {
  steps_.emplace_back(
      [make = std::move(make)](Replay& replay) { replay.values.emplace_back(make(replay)); });
  return values_++;
}

template <typename Compute>
ValueId Script::AddComputed(Compute compute) {
  return Add([compute = std::move(compute), location = location_, seed = seed_](Replay& replay) {
    const auto at = replay.in.builder().At(location);
    const auto draws = replay.in.WithNewDraws(seed);
    return Located(location, [&]() -> Object { return compute(replay); });
  });
}

ValueId Script::None() {
  return Add([](Replay&) { return frontend::None{}; });
}

ValueId Script::Ellipsis() {
  return Add([](Replay&) { return tributary::Ellipsis{}; });
}

ValueId Script::Array(Tensor array) {
  return Add([array = std::move(array)](Replay&) { return frontend::FromTensor(array); });
}

ValueId Script::Tuple(std::vector<ValueId> items, std::optional<ValueId> record_class) {
  return Add([items = std::move(items), record_class](Replay& replay) {
    return frontend::Tuple{replay.Values(items),
                           record_class ? replay.values.at(*record_class) : Object()};
  });
}

ValueId Script::List(std::vector<ValueId> items) {
  return Add([items = std::move(items)](Replay& replay) {
    return replay.in.store().NewList(replay.Values(items));
  });
}

ValueId Script::Dict(std::vector<ValueId> keys, std::vector<ValueId> values) {
  return Add([keys = std::move(keys), values = std::move(values)](Replay& replay) -> Object {
    frontend::Entries entries;
    try {
      for (size_t i = 0; i < keys.size(); ++i)
        entries.Set(replay.values.at(keys[i]), replay.values.at(values.at(i)));
    } catch (const Error& error) {
      // The program may never read this dict.
      return frontend::Unusable{"not-constant", absl::StrCat("cannot be used: ", error.what()),
                                "make its keys strings or numbers"};
    }
    return replay.in.store().NewDict(std::move(entries));
  });
}

ValueId Script::Model(std::shared_ptr<const models::Model> model) {
  return Add([model = std::move(model)](Replay& replay) { return ModelValue(replay.in, model); });
}

ValueId Script::Refusal(std::string reason, std::string help) {
  return Add([reason = std::move(reason), help = std::move(help)](Replay&) {
    return frontend::Unusable{"python", reason, help};
  });
}

ValueId Script::Builtin(std::string name) {
  return Add([name = std::move(name)](Replay& replay) -> Object {
    if (Object found = replay.in.world().FindBuiltin(name); found.defined()) return found;
    return frontend::Unusable{"unsupported",
                              absl::StrCat("is Python's ", name, ", which the language lacks"),
                              "write a function of your own in its place"};
  });
}

ValueId Script::Import(std::string path) {
  return AddComputed(
      [path = std::move(path)](Replay& replay) { return replay.in.world().Import(path); });
}

ValueId Script::Op(std::string name) {
  return Add([name = std::move(name)](Replay&) {
    const tributary::Op* const op = OpTable::Get().Find(name);
    if (op == nullptr) throw Error("attribute", "there is no op '", name, "'");
    return frontend::OpFunction{op};
  });
}

ScopeId Script::Scope(std::optional<ScopeId> enclosing) {
  steps_.emplace_back([enclosing](Replay& replay) {
    replay.scopes.push_back(
        std::make_shared<frontend::Frame>(enclosing ? replay.scopes.at(*enclosing) : nullptr));
  });
  return scopes_++;
}

VariableId Script::Variable(std::string name) {
  steps_.emplace_back([name = std::move(name)](Replay& replay) {
    replay.variables.push_back({name, replay.in.store().NewCell({}, name)});
  });
  return variables_++;
}

void Script::Bind(ScopeId scope, VariableId variable) {
  steps_.emplace_back([scope, variable](Replay& replay) {
    const Replay::Variable& bound = replay.variables.at(variable);
    replay.scopes.at(scope)->cells.emplace(bound.name, bound.cell);
  });
}

void Script::Assign(VariableId variable, ValueId value) {
  steps_.emplace_back([variable, value](Replay& replay) {
    replay.in.store().Write(replay.variables.at(variable).cell, replay.values.at(value));
  });
}

ValueId Script::Function(FunctionSource source, ScopeId scope, NamedValues defaults,
                         NamedValues annotations) {
  has_functions_ = true;
  return Add([source = std::move(source), scope, defaults = std::move(defaults),
              annotations = std::move(annotations)](Replay& replay) -> Object {
    std::unique_ptr<syntax::FunctionDefinition> parsed;
    try {
      parsed = Parse(source);
    } catch (const Error& error) {
      if (!source.is_only_named) throw;
      return frontend::Builtin{
          Signature::Parse("function(*arguments, **keywords)"),
          [error](frontend::Interpreter& in, const frontend::Objects&) -> Object {
            Error called = error;
            called.CalledFrom(in.builder().location());
            throw Error(std::move(called));
          }};
    }
    syntax::FunctionDefinition& definition =
        *replay.syntax.functions.emplace_back(std::move(parsed));
    frontend::Function function{&definition,
                                std::make_shared<frontend::Frame>(replay.scopes.at(scope))};
    const auto annotate = [&](syntax::ExpressionPtr& annotation, const std::string& name) {
      Replace(annotation, FindNamed(replay, annotations, name), *function.enclosing,
              replay.in.store());
    };
    for (size_t i = 0; i < definition.signature.parameters.size(); ++i) {
      Signature::Parameter& parameter = definition.signature.parameters[i];
      function.defaults.push_back(FindNamed(replay, defaults, parameter.name));
      if (!function.defaults.back().defined()) parameter.default_text.reset();
      annotate(definition.annotations[i], parameter.name);
    }
    annotate(definition.result, "return");
    return function;
  });
}

ValueId Script::Class(std::string name, std::vector<FieldSource> fields, ScopeId members,
                      const Location& location) {
  return Add(
      [name = std::move(name), fields = std::move(fields), members, location](Replay& replay) {
        frontend::RecordClass record{.signature = {name}, .members = replay.scopes.at(members)};
        for (const auto& [field, annotation, default_value] : fields) {
          record.signature.parameters.push_back({field});
          if (default_value) record.signature.parameters.back().default_text = "...";
          record.defaults.push_back(default_value ? replay.values.at(*default_value) : Object());
          const syntax::Excerpt text{annotation, location.line->file, location.line->number};
          replay.syntax.expressions.push_back(
              syntax::ParseExpression(TokenizeExpression(text, 0, annotation.size())));
          record.annotations.push_back(replay.syntax.expressions.back().get());
        }
        return record;
      });
}

ValueId Script::Module(std::string name, ScopeId members, std::optional<ValueId> otherwise) {
  return Add([name = std::move(name), members, otherwise](Replay& replay) {
    return ModuleOf(name, replay.scopes.at(members),
                    otherwise ? replay.values.at(*otherwise) : Object());
  });
}

void Script::MoveTo(Location location, int64_t seed) {
  location_ = std::move(location);
  seed_ = seed;
}

ValueId Script::Call(ValueId callee, std::vector<ValueId> positional, NamedValues keywords) {
  return AddComputed(
      [callee, positional = std::move(positional), keywords = std::move(keywords)](Replay& replay) {
        frontend::Arguments arguments{replay.Values(positional)};
        for (const auto& [name, id] : keywords)
          arguments.keywords.emplace_back(name, replay.values.at(id));
        return replay.in.Call(replay.values.at(callee), std::move(arguments));
      });
}

ValueId Script::Attribute(ValueId object, std::string name) {
  return AddComputed([object, name = std::move(name)](Replay& replay) {
    return GetAttribute(replay.in, replay.values.at(object), name);
  });
}

ValueId Script::Item(ValueId object, ValueId index) {
  return AddComputed([object, index](Replay& replay) {
    return GetItem(replay.in, replay.values.at(object), replay.values.at(index));
  });
}

ValueId Script::Operator(std::string op, std::vector<ValueId> operands) {
  return AddComputed(
      [op = std::move(op), operands = std::move(operands)](Replay& replay) -> Object {
        const frontend::Objects values = replay.Values(operands);
        if (values.size() == 1) return ApplyUnary(op, values[0]);
        constexpr std::array kComparisons = {"==", "!=", "<", "<=", ">", ">=", "in"};
        if (std::ranges::count(kComparisons, op) > 0)
          return Compare(replay.in, op, values.at(0), values.at(1));
        return ApplyBinary(replay.in, op, values.at(0), values.at(1));
      });
}

}  // namespace tributary::script
