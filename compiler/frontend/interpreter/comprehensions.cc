#include <algorithm>

#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/python/items.h"
#include "compiler/frontend/python/iteration.h"

namespace tributary::frontend {

Object Interpreter::Evaluate(const syntax::Comprehension& comprehension) {
  using Kind = syntax::Comprehension::Kind;
  Object generator = MakeGenerator(comprehension);
  if (comprehension.kind == Kind::kGenerator) return generator;
  if (comprehension.kind == Kind::kList) return Collect(*this, generator);
  Entries entries;
  Update(*this, entries, generator);
  return store_.NewDict(std::move(entries));
}

Object Interpreter::MakeGenerator(const syntax::Comprehension& comprehension) {
  // As in Python, the first source is evaluated at once and outside the comprehension's scope.
  Object source = Evaluate(*comprehension.clauses[0].source);
  if (!source.As<Generator>()) source = Iterate(*this, source);
  const std::shared_ptr<Frame> frame = NewFrame(frame_, comprehension.locals);

  if (comprehension.clauses.size() == 1 && source.As<Iterator>()) {
    Iterator items = *source.As<Iterator>();
    items.next = [this, &comprehension, frame, next = items.next] {
      const Object item = next();
      const auto entered = Enter(frame);
      Assign(*comprehension.clauses[0].target, item);
      return EvaluateElement(comprehension);
    };
    return items;
  }
  // Only the first source remembers how far it has got.
  const bool nests = std::ranges::count_if(comprehension.clauses, [](const auto& clause) {
                       return clause.target != nullptr;
                     }) > 1;
  const CellPtr started = nests ? store_.NewCell(Tensor::Bool(false)) : nullptr;
  return Generator{[this, &comprehension, frame, source, started](auto yield) {
    if (started) {
      const Tensor again = *started->value().As<Tensor>();
      if (!again.is_dense() || again.As<bool>()) {
        throw Error("unsupported",
                    "a generator with several 'for' clauses can be gone through only once")
            .Help("make it a list comprehension");
      }
      store_.Write(started, Tensor::Bool(true));
    }
    const auto entered = Enter(frame);
    return RunClauses(comprehension, 0, source, yield);
  }};
}

Object Interpreter::EvaluateElement(const syntax::Comprehension& comprehension) {
  if (comprehension.key == nullptr) return Evaluate(*comprehension.element);
  return Tuple{{Evaluate(*comprehension.key), Evaluate(*comprehension.element)}};
}

// If `yield` ends with a break, that break leaves each of the nested loops in turn.
Flow Interpreter::RunClauses(const syntax::Comprehension& comprehension, size_t clause,
                             const Object& source, absl::FunctionRef<Flow(const Object&)> yield) {
  if (clause == comprehension.clauses.size()) return yield(EvaluateElement(comprehension));
  const auto& [target, expression] = comprehension.clauses[clause];
  const auto rest = [&] { return RunClauses(comprehension, clause + 1, {}, yield); };
  if (target == nullptr)
    return control_.Branch(EvaluateCondition(*expression), rest,
                           [] { return Flow::Of(Exit::kNext); });
  return LoopOver(*this, source.defined() ? source : Evaluate(*expression),
                  [&, frame = frame_](const Object& item) {
                    const auto entered = Enter(frame);
                    Assign(*target, item);
                    return rest();
                  });
}

}  // namespace tributary::frontend
