#include "compiler/mergeable/split.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/error.h"
#include "compiler/ir/assignability.h"
#include "compiler/ir/builder.h"
#include "compiler/mergeable/joint_code.h"
#include "compiler/mergeable/levels.h"
#include "compiler/mergeable/lower_aggregations.h"
#include "compiler/passes/rewriter.h"

namespace tributary::ir {
namespace {

constexpr auto kLocal = Builder::ScopeKind::kLocal;

// Appends the bindings of a slice's function to `flat`. A nested stage sees only that one slice and
// is never merged, so it is replaced by the bindings of its own function.
void AppendFlattened(const Expr& slice, std::vector<Binding>& flat) {
  for (const Binding& step : BindingsOf(slice)) {
    if (CalledIntrinsic(step.value) != IntrinsicId::kSubrounds) {
      flat.push_back(step);
      continue;
    }
    const Expr inner = Select(ArgumentOf(step.value), 0);
    AppendFlattened(inner, flat);
    // Its merge may have declared a wider type than the partial has.
    const Expr widened = MakePattern("", step.value.type().member());
    const Expr argument = MakeStruct({MakeLambda(widened, widened), ResultOf(inner)});
    flat.push_back(
        {step.pattern, MakeIntrinsicCall(IntrinsicId::kMap, argument, step.value.location())});
  }
}

// Moves server code that no slice can affect out of an explicit up_to_merge, to just before it.
// That code then runs once, and only those of its results that the slices use are sent.
std::vector<Binding> HoistFromSlices(std::span<const Binding> bindings) {
  std::vector<Binding> outer;
  for (const Binding& binding : bindings) {
    if (CalledIntrinsic(binding.value) != IntrinsicId::kSubrounds) {
      outer.push_back(binding);
      continue;
    }
    const Expr slice = Select(ArgumentOf(binding.value), 0);
    std::vector<Binding> steps, inner;
    AppendFlattened(slice, steps);
    const std::vector<int> levels = Levels(steps);
    for (size_t i = 0; i < steps.size(); ++i)
      (RoleOf(steps[i]) == Role::kServer && levels[i] == 0 ? outer : inner).push_back(steps[i]);
    const Expr rest = MakeLambda(std::nullopt, MakeBlock(std::move(inner), ResultOf(slice)));
    const Expr argument = MakeStruct({rest, Select(ArgumentOf(binding.value), 1)});
    outer.push_back({binding.pattern, MakeIntrinsicCall(IntrinsicId::kSubrounds, argument,
                                                        binding.value.location())});
  }
  return outer;
}

// One aggregation's piece of a stage.
struct Piece {
  Binding source;
  Expr partial;
  Expr merge;
  std::optional<Expr> report;
};

// Appends what a slice does for `aggregation` to `up_to_merge`.
Piece TakeApart(const Binding& aggregation, std::vector<Binding>& up_to_merge) {
  const Expr& argument = ArgumentOf(aggregation.value);
  if (CalledIntrinsic(aggregation.value) == IntrinsicId::kSubrounds) {
    const Expr slice = Select(argument, 0);
    up_to_merge.insert(up_to_merge.end(), BindingsOf(slice).begin(), BindingsOf(slice).end());
    return {aggregation, ResultOf(slice), Select(argument, 1)};
  }
  std::vector<Expr> parts = argument.As<Struct>()->elements;
  const Expr total = MakePattern("", Strong(parts[2].type().parameter()->elements()[0]));
  const Expr report = std::exchange(parts[4], MakeLambda(total, total));
  const Location& at = aggregation.value.location();
  const Expr call = MakeIntrinsicCall(IntrinsicId::kAggregate, MakeStruct(parts), at);
  const Expr partial = MakeReference(aggregation.pattern.As<Reference>()->name, call.type(), at);
  up_to_merge.push_back({partial, call});
  return {aggregation, partial, parts[3], report};
}

// Fuses the aggregations of one level into one, over a struct of their partials.
Stage Fuse(std::vector<Binding> up_to_merge, const std::vector<Binding>& aggregations) {
  std::vector<Piece> pieces;
  std::vector<Expr> partials;
  std::vector<Type> merged_types;
  for (const Binding& aggregation : aggregations) {
    const Piece& piece = pieces.emplace_back(TakeApart(aggregation, up_to_merge));
    partials.push_back(piece.partial);
    merged_types.push_back(
        Strong(Join(piece.partial.type().member(), piece.merge.type().result()).value()));
  }
  const Expr zip = MakeIntrinsicCall(IntrinsicId::kZip, MakeStruct(partials));
  const Expr partial = MakeReference("partial", zip.type());
  up_to_merge.push_back({partial, zip});

  Builder builder;
  Rewriter rewriter(builder);
  const Type fused = Type::Struct(merged_types);
  const Expr merge = builder.Function(kLocal, Type::Struct({fused, fused}), [&](const Expr& pair) {
    std::vector<Expr> results;
    for (int i = 0; i < std::ssize(pieces); ++i) {
      const Expr sides = MakeStruct({Select(Select(pair, 0), i), Select(Select(pair, 1), i)});
      results.push_back(rewriter.Inline(pieces[i].merge, sides));
    }
    return MakeStruct(std::move(results));
  });
  // An aggregate's merge may return a narrower type than a lone partial has.
  const Expr widened = MakePattern("", fused);
  const Lambda& narrow = *merge.As<Lambda>();
  Stage stage{{},
              std::move(up_to_merge),
              partial,
              MakeLambda(narrow.parameter, MakeBlock({{widened, narrow.body}}, widened)),
              MakeReference("merged", Type::Placed(fused, Placement::kServer))};
  for (int i = 0; i < std::ssize(pieces); ++i) {
    const Expr report = builder.Function(kLocal, fused, [&](const Expr& all) {
      return pieces[i].report ? rewriter.Inline(*pieces[i].report, Select(all, i)) : Select(all, i);
    });
    stage.after_merge.push_back(
        {pieces[i].source.pattern,
         MakeIntrinsicCall(IntrinsicId::kMap, MakeStruct({report, stage.merged}),
                           pieces[i].source.value.location())});
  }
  return stage;
}

// Marks the ops that depend only on literals and assets, and that only one level's clients use,
// such as an aggregation's zero, and moves them to that level. They are cheaper to compute in the
// slice than to send.
std::vector<bool> SinkConstants(std::span<const Binding> bindings, const Expr& result,
                                std::vector<int>& levels) {
  ExprSet constants;
  for (const auto& [pattern, value] : bindings) {
    const auto is_constant = [&](const Expr& x) {
      return x.As<Literal>() || (x.As<Data>() && x.As<Data>()->asset) || constants.contains(x);
    };
    const auto* op = value.As<OpCall>();
    if (op && !op->can_fail && std::ranges::all_of(op->operands, is_constant))
      constants.insert(pattern);
  }
  constexpr int kAtServer = -1;
  ExprMap<int> used_at;
  const auto use = [&](const Expr& user, int level) {
    for (const Expr& variable : FreeVariables(user)) {
      int& only = used_at.try_emplace(variable, level).first->second;
      if (only != level) only = kAtServer;
    }
  };
  use(result, kAtServer);
  std::vector<bool> sunk(bindings.size());
  for (size_t i = bindings.size(); i-- > 0;) {
    const auto& [pattern, value] = bindings[i];
    sunk[i] = constants.contains(pattern) && used_at.at(pattern) != kAtServer;
    if (sunk[i]) levels[i] = used_at.at(pattern);
    use(value, sunk[i] || RoleOf(bindings[i]) != Role::kServer ? levels[i] : kAtServer);
    if (RoleOf(bindings[i]) != Role::kAggregation) continue;
    // The last function of an aggregate or a mergeable form runs at the server, as does an
    // aggregate's merge.
    const std::vector<Expr>& parts = ArgumentOf(value).As<Struct>()->elements;
    for (const Expr& part : std::span(parts).last(parts.size() == 2 ? 1 : 2)) use(part, kAtServer);
  }
  return sunk;
}

std::vector<Entry::Parameter> NameParameters(const std::vector<std::string>& names,
                                             const Expr& lambda) {
  const std::optional<Expr>& pattern = lambda.As<Lambda>()->parameter;
  const bool fits = names.size() > 1 ? pattern && pattern->type().is_struct() &&
                                           pattern->type().elements().size() == names.size()
                                     : pattern.has_value() == (names.size() == 1);
  if (!fits) throw Error("type", "the names of the parameters do not fit ", lambda.type());
  std::vector<Entry::Parameter> parameters;
  parameters.reserve(names.size());
  for (int i = 0; i < std::ssize(names); ++i) {
    parameters.push_back({names[i], names.size() == 1 ? *pattern : Select(*pattern, i)});
  }
  return parameters;
}

}  // namespace

Entry Split(std::string name, const std::vector<std::string>& parameters, const Expr& lambda) {
  if (!lambda.As<Lambda>()) throw Error("type", "an entry point is a lambda, not ", lambda.type());
  CheckScopes(lambda);
  const Expr lowered = GatherJointCode(LowerAggregations(lambda));
  const std::vector<Binding> bindings = HoistFromSlices(BindingsOf(lowered));
  std::vector<int> levels = Levels(bindings);
  const std::vector<bool> sunk = SinkConstants(bindings, ResultOf(lowered), levels);

  int stages = std::ranges::any_of(Leaves(ResultOf(lowered)),
                                   [](const Expr& leaf) { return IsPerClient(leaf); });
  for (size_t i = 0; i < bindings.size(); ++i) {
    if (RoleOf(bindings[i]) != Role::kServer) stages = std::max(stages, levels[i] + 1);
  }
  struct Level {
    std::vector<Binding> server, slice, aggregations;
  };
  std::vector<Level> by_level(stages + 1);
  for (size_t i = 0; i < bindings.size(); ++i) {
    Level& level = by_level[levels[i]];
    const Role role = sunk[i] ? Role::kClient : RoleOf(bindings[i]);
    (role == Role::kServer   ? level.server
     : role == Role::kClient ? level.slice
                             : level.aggregations)
        .push_back(bindings[i]);
  }

  // Server code follows the stage that it waited for. Only the first stage has none before it.
  Entry::Parts parts{
      std::move(name), NameParameters(parameters, lowered), {}, {}, ResultOf(lowered)};
  for (int i = 0; i < stages; ++i) {
    Stage& stage =
        parts.stages.emplace_back(Fuse(std::move(by_level[i].slice), by_level[i].aggregations));
    const std::vector<Binding>& next = by_level[i + 1].server;
    stage.after_merge.insert(stage.after_merge.end(), next.begin(), next.end());
  }
  (stages > 0 ? parts.stages[0].prepare : parts.finish) = std::move(by_level[0].server);
  return Entry(std::move(parts));
}

}  // namespace tributary::ir
