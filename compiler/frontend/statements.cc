#include <algorithm>
#include <ranges>
#include <utility>

#include "base/spelling.h"
#include "compiler/frontend/attributes.h"
#include "compiler/frontend/interpreter.h"
#include "compiler/frontend/items.h"
#include "compiler/frontend/iteration.h"
#include "compiler/frontend/operators.h"
#include "compiler/frontend/text.h"
#include "tensor/functions.h"

namespace tributary::frontend {

// Statements after one that may have left run under a guard. Each guard ends at the next such
// statement, so that many early returns make a row of branches rather than a nest of them.
Flow Interpreter::Execute(const syntax::Suite& suite) {
  Flow flow = Flow::Of(Exit::kNext);
  auto statement = suite.begin();
  while (statement != suite.end() && flow.May(Exit::kNext)) {
    flow = control_.Then(std::move(flow), Exit::kNext, [&] {
      Flow last = Execute(*statement++);
      while (statement != suite.end() && last.is_certain() && last.May(Exit::kNext)) {
        last = Execute(*statement++);
      }
      return last;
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
  const Iterator items =
      loop.target ? Iterate(*this, Evaluate(*loop.source))
                  : Iterator{.has_next = [&] { return EvaluateCondition(*loop.source); }};
  const auto body = [&] {
    if (loop.target) Assign(*loop.target, items.next());
    return Execute(loop.body);
  };
  Flow flow = control_.Repeat({items.has_next, body, items.length, items.must_unroll});
  if (loop.else_suite.empty()) return control_.Redirect(std::move(flow), Exit::kBreak, Exit::kNext);
  // A break in the else clause is the enclosing loop's, so this loop's own must be told apart.
  const CellPtr broke = store_.NewCell(Tensor::Bool(false));
  flow = control_.Then(std::move(flow), Exit::kBreak, [&] {
    store_.Write(broke, Tensor::Bool(true));
    return Flow::Of(Exit::kNext);
  });
  return control_.Then(std::move(flow), Exit::kNext, [&] {
    return control_.Branch(
        Tensor(*broke->value().As<Tensor>()), [] { return Flow::Of(Exit::kNext); },
        [&] { return Execute(loop.else_suite); });
  });
}

Flow Interpreter::Execute(const syntax::Jump& jump) {
  return Flow::Of(jump.is_break ? Exit::kBreak : Exit::kContinue);
}

Flow Interpreter::Execute(const syntax::Return& exit) {
  Value value = exit.value ? Evaluate(*exit.value) : None{};
  store_.Write(frame_->result, std::move(value));
  return Flow::Of(Exit::kReturn);
}

void Interpreter::Execute(const syntax::Evaluate& statement) { Evaluate(*statement.value); }

void Interpreter::Execute(const syntax::Assign& assign) {
  const Value value = Evaluate(*assign.value);
  for (const syntax::ExpressionPtr& target : assign.targets) Assign(*target, value);
}

void Interpreter::Execute(const syntax::AugmentedAssign& assign) {
  const auto* item = assign.target->As<syntax::Subscript>();
  const Value container = item ? Evaluate(*item->object) : Value();
  const Value index = item ? Evaluate(*item->index) : Value();
  const Value before = item ? GetItem(*this, container, index) : Evaluate(*assign.target);
  const Value after = ApplyInPlace(*this, assign.op, before, Evaluate(*assign.value));
  item ? SetItem(*this, container, index, after) : Assign(*assign.target, after);
}

void Interpreter::Execute(const syntax::Declare& declare) {
  if (declare.value) Assign(*declare.target, Evaluate(*declare.value));
}

void Interpreter::Execute(const syntax::Assert& check) {
  Check(EvaluateCondition(*check.condition), [&] {
    return check.message ? ToText(Evaluate(*check.message), false) : Text("the assertion failed");
  });
}

Value Interpreter::Decorated(const syntax::Define& define) {
  const Values decorators = EvaluateItems(define.decorators);
  Value function = MakeFunction(*define.definition);
  for (const Value& decorator : std::views::reverse(decorators))
    function = Call(decorator, {{function}});
  return function;
}

void Interpreter::Execute(const syntax::Define& define) {
  SetVariable(define.definition->signature.name, Decorated(define));
}

void Interpreter::Execute(const syntax::Class& definition) {
  if (Evaluate(*definition.base) != GetAttribute(*this, world_.Import("typing"), "NamedTuple")) {
    throw Error("unsupported", "a class can derive only from typing.NamedTuple");
  }
  RecordClass record{.signature = {definition.name},
                     .members = NewFrame(frame_, definition.body.locals)};
  for (const syntax::Statement& statement : definition.body.statements) {
    At(statement.location, [&] {
      const auto* field = std::get_if<syntax::Declare>(&statement.kind);
      if (const auto* method = std::get_if<syntax::Define>(&statement.kind)) {
        // A method sees the names around its class, not those in it.
        store_.Write(*record.members->Find(method->definition->signature.name), Decorated(*method));
      } else if (field && field->target->As<syntax::Name>()) {
        record.signature.parameters.push_back({field->target->As<syntax::Name>()->id});
        if (field->value) record.signature.parameters.back().default_text = "...";
        record.defaults.push_back(field->value ? Evaluate(*field->value) : Value());
        record.annotations.push_back(field->annotation.get());
      } else if (!std::holds_alternative<syntax::Evaluate>(statement.kind)) {
        throw Error("unsupported", "a NamedTuple has only annotated fields and methods");
      }
    });
  }
  SetVariable(definition.name, std::move(record));
}

void Interpreter::Execute(const syntax::Import& import) {
  const Value module = world_.Import(import.path);
  if (import.member.empty()) return SetVariable(import.target, module);
  Value member = FindAttribute(*this, module, import.member);
  if (!member.defined()) {
    throw Error("import", import.path, " has no '", import.member, "'",
                DidYouMean(import.member, module.As<Module>()->names()));
  }
  SetVariable(import.target, std::move(member));
}

void Interpreter::Assign(const syntax::Expression& target, const Value& value) {
  At(target.location, [&] {
    if (const auto* name = target.As<syntax::Name>()) return SetVariable(name->id, value);
    if (const auto* targets = target.As<syntax::Display>()) return Unpack(*targets, value);
    const auto* item = target.As<syntax::Subscript>();
    if (item == nullptr) {
      throw Error("mutation", "an attribute cannot be assigned")
          .Help("make a changed copy of a NamedTuple with x._replace(field=value)");
    }
    const Value container = Evaluate(*item->object);
    SetItem(*this, container, Evaluate(*item->index), value);
  });
}

void Interpreter::Unpack(const syntax::Display& targets, const Value& value) {
  const auto count = std::ssize(targets.items);
  const auto is_starred = [](const auto& item) {
    return item->template As<syntax::Starred>() != nullptr;
  };
  const auto star = std::ranges::find_if(targets.items, is_starred) - targets.items.begin();
  const auto* array = value.As<Tensor>();
  Value source = value;
  if (array && array->rank() > 0 && array->dims()[0] == kUnknown && star == count) {
    Shape shape = ShapeOf(*array);
    shape[0] = count;
    source = ExpectShape(*array, shape);
  }
  const Values items = Drain(*this, source);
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
             store_.NewList(Values(items.begin() + i, items.begin() + i + spare + 1)));
    }
  }
}

}  // namespace tributary::frontend
