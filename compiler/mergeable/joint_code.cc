#include "compiler/mergeable/joint_code.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/traced_values.h"
#include "compiler/passes/rewriter.h"
#include "tensor/ops/op_table.h"

namespace tributary::ir {
namespace {

class Gathering {
 public:
  explicit Gathering(const Expr& lambda) : lambda_(lambda), source_(BindingsOf(lambda)) {
    for (const auto& [pattern, value] : source_) {
      const std::vector<Expr> used = FreeVariables(value);
      const auto is_found = [this](const Expr& variable) {
        return found_jointly_.contains(variable);
      };
      const bool is_joint = !value.node().is_federated &&
                            (value.node().touches_secret || std::ranges::any_of(used, is_found));
      Use(used, is_joint);
      is_joint_.push_back(is_joint);
      for (const Expr& variable : Leaves(pattern)) {
        if (is_joint && !variable.type().has_secret()) found_jointly_.insert(variable);
      }
    }
    Use(FreeVariables(ResultOf(lambda)), false);
  }

  // Public code is moved ahead of the run of joint bindings in which it appears.
  Expr Run() && {
    for (size_t i = 0; i < source_.size(); ++i) {
      if (source_[i].value.node().is_federated) EndRun(i);
      (is_joint_[i] ? run_ : bindings_).push_back(source_[i]);
    }
    EndRun(source_.size());
    return MakeLambda(lambda_.As<Lambda>()->parameter,
                      MakeBlock(std::move(bindings_), ResultOf(lambda_)), lambda_.location());
  }

 private:
  void Use(const std::vector<Expr>& variables, bool jointly) {
    for (const Expr& variable : variables) {
      last_use_[variable] = is_joint_.size();
      if (!jointly) used_elsewhere_.insert(variable);
    }
  }

  Expr Emit(IntrinsicId id, const Expr& argument, const Expr& like) {
    const Expr call = MakeIntrinsicCall(id, argument, like.location());
    const Expr variable = MakeReference(like.As<Reference>()->name, call.type(), like.location());
    bindings_.push_back({variable, call});
    return variable;
  }

  // `next` is the first binding after the run.
  void EndRun(size_t next) {
    if (run_.empty()) return;
    std::vector<Expr> inputs = FreeVariables(run_);
    std::erase_if(inputs,
                  [this](const Expr& variable) { return !found_jointly_.contains(variable); });
    std::vector<Expr> outputs;
    for (const Binding& binding : run_) {
      for (const Expr& variable : Leaves(binding.pattern)) {
        if (last_use_[variable] >= next) outputs.push_back(variable);
      }
    }
    const Location at = run_.front().value.location();
    const Expr block = MakeBlock(std::exchange(run_, {}), MakeStruct(outputs));
    Builder builder;
    const Expr function = builder.Function(
        Builder::ScopeKind::kLocal, Strong(MakeStruct(inputs).type()), [&](const Expr& given) {
          Rewriter rewriter(builder);
          rewriter.Bind(MakeStruct(inputs), given);
          return rewriter.Rewrite(block);
        });
    for (Expr& input : inputs) input = at_parties_.at(input);
    const Expr call =
        MakeIntrinsicCall(IntrinsicId::kJointly, MakeStruct({function, MakeStruct(inputs)}), at);

    std::vector<Expr> targets = outputs;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!found_jointly_.contains(outputs[i])) continue;
      targets[i] = MakeReference(outputs[i].As<Reference>()->name, call.type().elements()[i],
                                 outputs[i].location());
      at_parties_.emplace(outputs[i], targets[i]);
    }
    bindings_.push_back({MakeStruct(targets), call});
    for (const Expr& output : outputs) {
      if (found_jointly_.contains(output) && used_elsewhere_.contains(output)) Publish(output);
    }
  }

  // Every party has the same value, so the server keeps the last that it gets.
  void Publish(const Expr& variable) {
    const Type type = Strong(variable.type());
    const auto last_of = [](const Type& parameter) {
      const Expr pattern = MakePattern("", parameter);
      return MakeLambda(pattern, Leaves(pattern).back());
    };
    const Type pair = Type::Struct({type, type});
    const Expr each = Emit(IntrinsicId::kPublish, at_parties_.at(variable), variable);
    const Expr at_server =
        Emit(IntrinsicId::kAggregate,
             MakeStruct({each, PlaceholderOf(type), last_of(pair), last_of(pair), last_of(type)}),
             variable);
    if (type == variable.type()) {
      bindings_.push_back({variable, MakeIntrinsicCall(IntrinsicId::kPublic, at_server)});
      return;
    }
    const Expr strong = Emit(IntrinsicId::kPublic, at_server, variable);
    bindings_.push_back(
        {variable, MakeOp(OpTable::Get().At("ops.cast"), {strong}, {type.spec().dtype, true})});
  }

  const Expr lambda_;
  const std::span<const Binding> source_;
  std::vector<bool> is_joint_;  // Indexed by binding.
  ExprSet found_jointly_;       // The public variables of joint code.
  ExprSet used_elsewhere_;
  ExprMap<size_t> last_use_;
  ExprMap<Expr> at_parties_;
  std::vector<Binding> run_;
  std::vector<Binding> bindings_;
};

}  // namespace

Expr GatherJointCode(const Expr& lambda) {
  return lambda.node().touches_secret ? Gathering(lambda).Run() : lambda;
}

}  // namespace tributary::ir
