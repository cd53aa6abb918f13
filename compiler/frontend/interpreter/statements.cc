#include <algorithm>
#include <ranges>
#include <utility>

#include "base/spelling.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/python/attributes.h"
#include "compiler/frontend/python/items.h"
#include "compiler/frontend/python/iteration.h"
#include "compiler/frontend/python/operators.h"
#include "compiler/frontend/values/text.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {

Flow Interpreter::Execute(const syntax::Suite& suite) {
  std::span<const syntax::Statement> rest = suite;
  return Continue(Flow::Of(Exit::kNext), rest);
}

// After a statement that may have returned, broken or continued, the following statements run under
// a guard. Each guard ends at the next such statement, so that many early returns make a row of
// branches and not a deep nest. A guard that made a closure or an iterator stays open, since what
// those capture cannot leave it.
Flow Interpreter::Continue(Flow flow, std::span<const syntax::Statement>& rest) {
  while (!rest.empty() && flow.May(Exit::kNext)) {
    flow = control_.Then(std::move(flow), Exit::kNext, [&] {
      const int64_t captors = frame_->captors;
      Flow last = Flow::Of(Exit::kNext);
      while (!rest.empty() && last.is_certain() && last.May(Exit::kNext)) {
        last = Execute(std::exchange(rest, rest.subspan(1)).front());
      }
      if (rest.empty() || frame_->captors == captors) return last;
      return At(rest.front().location, [&] { return Continue(std::move(last), rest); });
    });
  }
  return flow;
}

Flow Interpreter::Execute(const syntax::Statement& statement) {
  const auto run = [this](const auto& kind) {
    if constexpr (std::is_void_v<decltype(this->Execute(kind))>) {
      this->Execute(kind);
      return Flow::Of(Exit::kNext);
    } else {
      return this->Execute(kind);
    }
  };
  return At(statement.location, [&] { return std::visit(run, statement.kind); });
}

Flow Interpreter::Execute(const syntax::If& branch) {
  return control_.Branch(
      EvaluateCondition(*branch.condition), [&] { return Execute(branch.then_suite); },
      [&] { return Execute(branch.else_suite); });
}

Flow Interpreter::Execute(const syntax::Loop& loop) {
  const bool has_else = !loop.else_suite.empty();
  // A generator runs the body from inside its own frame.
  const auto visit = [&, frame = frame_](const Object& item) {
    const auto entered = Enter(frame);
    Assign(*loop.target, item);
    return Execute(loop.body);
  };
  Flow flow = loop.target
                  ? LoopOver(*this, Evaluate(*loop.source), visit, has_else)
                  : control_.Repeat({.test = [&] { return EvaluateCondition(*loop.source); },
                                     .body = [&] { return Execute(loop.body); },
                                     .has_else = has_else});
  if (!has_else) return control_.Redirect(std::move(flow), Exit::kBreak, Exit::kNext);
  // A break in the else clause is the enclosing loop's.
  flow = control_.Redirect(std::move(flow), Exit::kBreak, Exit::kLeft);
  flow = control_.Then(std::move(flow), Exit::kNext, [&] { return Execute(loop.else_suite); });
  return control_.Redirect(std::move(flow), Exit::kLeft, Exit::kNext);
}

Flow Interpreter::Execute(const syntax::Jump& jump) {
  return Flow::Of(jump.is_break ? Exit::kBreak : Exit::kContinue);
}

Flow Interpreter::Execute(const syntax::Return& exit) {
  Object value = exit.value ? Evaluate(*exit.value) : None{};
  store_.Write(frame_->result, std::move(value));
  return Flow::Of(Exit::kReturn);
}

void Interpreter::Execute(const syntax::Evaluate& statement) { Discard(*statement.value); }

void Interpreter::Execute(const syntax::Assign& assign) {
  const Object value = Evaluate(*assign.value);
  for (const syntax::ExpressionPtr& target : assign.targets) Assign(*target, value);
}

void Interpreter::Execute(const syntax::AugmentedAssign& assign) {
  const auto* item = assign.target->As<syntax::Subscript>();
  const Object container = item ? Evaluate(*item->object) : Object();
  const Object index = item ? Evaluate(*item->index) : Object();
  const Object before = item ? GetItem(*this, container, index) : Evaluate(*assign.target);
  const Object after = ApplyInPlace(*this, assign.op, before, Evaluate(*assign.value));
  item ? SetItem(*this, container, index, after) : Assign(*assign.target, after);
}

void Interpreter::Execute(const syntax::Declare& declare) {
  if (declare.value) Assign(*declare.target, Evaluate(*declare.value));
}

void Interpreter::Execute(const syntax::Assert& check) {
  const auto message = [&] {
    return check.message ? ToText(Evaluate(*check.message), false) : Text("the assertion failed");
  };
  const Tensor condition = EvaluateCondition(*check.condition);
  // The standard library refuses bad arguments by asserting, and that error need not wait for a
  // run.
  if (condition.is_dense() && !condition.As<bool>() && is_in_library()) {
    if (const Tensor text = message(); text.is_dense())
      throw Error("call", *text.data<std::string>());
  }
  Check(condition, message);
}

Object Interpreter::Decorated(const syntax::Define& define) {
  const Objects decorators = EvaluateItems(define.decorators);
  Object function = MakeFunction(*define.definition);
  for (const Object& decorator : std::views::reverse(decorators))
    function = Call(decorator, {{function}});
  return function;
}

void Interpreter::Execute(const syntax::Define& define) {
  SetVariable(define.definition->signature.name, Decorated(define));
}

// Methods see the names around their class, not those in it.
void Interpreter::AddToClass(const syntax::Statement& statement, RecordClass& record) {
  const auto add = [&](const std::string& name, const Object& member) {
    if (name.starts_with("__") && name.ends_with("__") && name != "__call__") {
      throw Error("unsupported", "a class cannot define ", name)
          .Help("write an ordinary method, and call it by name");
    }
    store_.Write(*record.members->Find(name), member);
  };
  const auto in_class = [&](const syntax::Expression& expression) {
    return EvaluateIn(record.members, expression);
  };
  const auto* field = std::get_if<syntax::Declare>(&statement.kind);
  const auto* constant = std::get_if<syntax::Assign>(&statement.kind);
  if (const auto* method = std::get_if<syntax::Define>(&statement.kind)) {
    add(method->definition->signature.name, Decorated(*method));
  } else if (field && field->target->As<syntax::Name>()) {
    const std::string& name = field->target->As<syntax::Name>()->id;
    std::vector<Signature::Parameter>& fields = record.signature.parameters;
    if (std::ranges::count(fields, name, &Signature::Parameter::name) > 0)
      throw Error("syntax", "'", name, "' names two fields");
    if (!field->value && !fields.empty() && fields.back().default_text) {
      throw Error("syntax", "the field '", name,
                  "' needs a default, since the one before it has one");
    }
    fields.push_back({name});
    record.annotations.push_back(field->annotation.get());
    record.defaults.push_back(field->value ? in_class(*field->value) : Object());
    if (field->value) fields.back().default_text = "...";
    add(name, record.defaults.back());
  } else if (constant && constant->targets.size() == 1 &&
             constant->targets[0]->As<syntax::Name>()) {
    add(constant->targets[0]->As<syntax::Name>()->id, in_class(*constant->value));
  } else if (!std::holds_alternative<syntax::Evaluate>(statement.kind)) {
    throw Error("unsupported", "a NamedTuple has only annotated fields, constants and methods");
  }
}

void Interpreter::Execute(const syntax::Class& definition) {
  if (Evaluate(*definition.base) != GetAttribute(*this, world_.Import("typing"), "NamedTuple")) {
    throw Error("unsupported", "a class can derive only from typing.NamedTuple");
  }
  RecordClass record{.signature = {definition.name},
                     .members = NewFrame(frame_, definition.body.locals)};
  for (const syntax::Statement& statement : definition.body.statements) {
    At(statement.location, [&] { AddToClass(statement, record); });
  }
  SetVariable(definition.name, std::move(record));
}

void Interpreter::Execute(const syntax::Import& import) {
  const Object module = world_.Import(import.path);
  if (import.member.empty()) return SetVariable(import.target, module);
  Object member = FindAttribute(*this, module, import.member);
  if (!member.defined()) {
    throw Error("import", import.path, " has no '", import.member, "'",
                DidYouMean(import.member, module.As<Module>()->names()));
  }
  SetVariable(import.target, std::move(member));
}

void Interpreter::Assign(const syntax::Expression& target, const Object& value) {
  At(target.location, [&] {
    if (const auto* name = target.As<syntax::Name>()) return SetVariable(name->id, value);
    if (const auto* targets = target.As<syntax::Display>()) return Unpack(*targets, value);
    const auto* item = target.As<syntax::Subscript>();
    if (item == nullptr) {
      throw Error("mutation", "an attribute cannot be assigned")
          .Help("make a changed copy of a NamedTuple with x._replace(field=value)");
    }
    const Object container = Evaluate(*item->object);
    SetItem(*this, container, Evaluate(*item->index), value);
  });
}

void Interpreter::Unpack(const syntax::Display& targets, const Object& value) {
  const auto count = std::ssize(targets.items);
  const auto is_starred = [](const auto& item) {
    return item->template As<syntax::Starred>() != nullptr;
  };
  const auto star = std::ranges::find_if(targets.items, is_starred) - targets.items.begin();
  const auto* array = value.As<Tensor>();
  Object source = value;
  if (array && array->rank() > 0 && array->dims()[0] == kUnknown && star == count) {
    Shape shape = ShapeOf(*array);
    shape[0] = count;
    source = ExpectShape(*array, shape);
  }
  const Objects items = Drain(*this, source);
  const auto spare = std::ssize(items) - count;
  if (star == count ? spare != 0 : spare < -1) {
    throw Error("type", Count(std::ssize(items), "value"), " cannot be unpacked into ",
                Count(count, "target"));
  }
  for (int64_t i = 0; i < count; ++i) {
    if (i != star) {
      Assign(*targets.items[i], items[i < star ? i : i + spare]);
    } else {
      Assign(*targets.items[i]->As<syntax::Starred>()->value,
             store_.NewList(Objects(items.begin() + i, items.begin() + i + spare + 1)));
    }
  }
}

}  // namespace tributary::frontend
