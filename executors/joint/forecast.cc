#include "executors/joint/forecast.h"

#include <algorithm>
#include <set>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "absl/synchronization/notification.h"
#include "base/byte_count.h"
#include "base/error.h"
#include "base/spelling.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "compiler/ir/secrets.h"
#include "executors/cpu/local_function.h"
#include "executors/joint/joint_step.h"
#include "secure/sharing/kind.h"
#include "secure/sharing/secret.h"
#include "tensor/core_functions.h"
#include "tensor/storage/memory_budget.h"

namespace tributary {
namespace {

using ir::IntrinsicId;

constexpr int64_t kAssumedSize = 100;
constexpr absl::Duration kPatience = absl::Seconds(10);
constexpr int64_t kMemory = int64_t{2} << 30;

// The fewest that the entry point can run with.
int64_t PartiesOf(const ir::Entry& entry) {
  std::set<std::string> names;
  int64_t least = 2;
  ir::Visit(entry.AsLambda(), [&](const ir::Expr& node) {
    if (node.type().is_at(ir::Placement::kParty)) names.insert(node.type().party());
    if (ir::CalledIntrinsic(node) == IntrinsicId::kShareOf)
      least = std::max(
          least, std::min<int64_t>(ir::ClientOf(ir::ArgumentOf(node)), secret::kMaxParties) + 1);
  });
  return std::max(least, std::ssize(names));
}

// Runs joint code, and the public code that it needs, on phantoms and on assumed inputs.
class Rehearsal {
 public:
  Rehearsal(const ir::Entry& entry, const Context& context)
      : context_(context), parties_(PartiesOf(entry)) {
    for (const ir::Stage& stage : entry.stages()) {
      for (const auto* part : {&stage.prepare, &stage.up_to_merge, &stage.after_merge}) {
        for (const ir::Binding& binding : *part) {
          for (const ir::Expr& variable : ir::Leaves(binding.pattern))
            sources_.emplace(variable, &binding);
        }
      }
    }
    assumptions_.insert(absl::StrCat(parties_, " parties"));
  }

  std::string Describe(const ir::Stage& stage) {
    secret::Session session(static_cast<int>(parties_), context_.job.fraction_bits,
                            [](const secret::Order&) {});
    secret::Cost cost;
    for (const ir::Binding& binding : stage.up_to_merge) {
      const std::optional<IntrinsicId> id = ir::CalledIntrinsic(binding.value);
      if (id == IntrinsicId::kJointly) Run(binding);
      if (ir::IsSharing(id)) cost += {1};
      if (id == IntrinsicId::kOpen) Reveal(ir::ArgumentOf(binding.value));
      if (ir::IsDelivery(id)) cost += {2, Reveal(ir::Select(ir::ArgumentOf(binding.value), 0))};
    }
    session.ranges().Verify();
    cost += session.cost();
    return absl::StrCat(Count(cost.rounds, "round"), ", ", FormatBytes(cost.bytes),
                        " from each party to each other, and ", FormatBytes(cost.dealt),
                        " from the dealer, with ", absl::StrJoin(assumptions_, " and "));
  }

 private:
  // Returns the bytes of one party's shares.
  int64_t Reveal(const ir::Expr& value) {
    int64_t bytes = 0;
    Tensors secrets;
    for (const ir::Expr& leaf : ir::Leaves(value)) {
      bytes += 8 * (leaf.As<ir::Reference>() ? Of(leaf).tensor.size() : leaf.type().spec().size());
      if (leaf.type().has_secret()) secrets.push_back(Of(leaf).tensor);
    }
    secret::FreshShares(secrets);
    return bytes;
  }

  Dims Assumed(Dims dims) {
    if (std::ranges::count(dims, kUnknown) > 0)
      assumptions_.insert(absl::StrCat(kAssumedSize, " for each ?"));
    std::ranges::replace(dims, kUnknown, kAssumedSize);
    return dims;
  }

  // The leaf of a variable that is not a struct.
  Leaf Of(const ir::Expr& variable) {
    if (const auto known = values_.find(variable); known != values_.end()) return known->second;
    const auto source = sources_.find(variable);
    if (source != sources_.end() && !source->second->value.node().is_federated) {
      Run(*source->second);
      return values_.at(variable);
    }
    const ir::Type type = ir::Unplaced(variable.type());
    if (!type.is_tensor()) return {};
    TensorSpec spec = type.spec();
    if (!spec.secret) {
      assumptions_.insert("1 for each public input");
      return {BroadcastTo(Cast(1, spec.dtype, false), Assumed(spec.dims))};
    }
    if (source != sources_.end() &&
        ir::CalledIntrinsic(source->second->value) == IntrinsicId::kShareAll) {
      const std::vector<ir::Expr> targets = ir::Leaves(source->second->pattern);
      const ir::Type each = ir::ArgumentOf(source->second->value).type().member();
      spec.dims = Assumed(
          ir::Leaves(each)[std::ranges::find(targets, variable) - targets.begin()].spec().dims);
      spec.dims[0] *= parties_;
    }
    return {secret::FromShare(
        {secret::Phantom(Assumed(spec.dims)), secret::InputExtent(spec.dtype)}, spec.dtype)};
  }

  void Run(const ir::Binding& binding) {
    if (++depth_ > ir::kMaxExprDepth) throw Error("limit", "the public code is too long");
    const bool is_joint = binding.value.node().is_federated;
    const LocalFunction function(is_joint ? ir::Select(ir::ArgumentOf(binding.value), 0)
                                          : ir::MakeLambda(std::nullopt, binding.value));
    Value arguments;
    if (is_joint) {
      for (const ir::Expr& input : ir::Leaves(ir::Select(ir::ArgumentOf(binding.value), 1)))
        arguments.push_back(Of(input));
    }
    for (const ir::Expr& capture : function.captures()) arguments.push_back(Of(capture));
    const Value results = CallOnInputs(function, std::move(arguments), context_);
    size_t next = 0;
    for (const ir::Expr& variable : ir::Leaves(binding.pattern))
      values_[variable] = results[next++];
    --depth_;
  }

  const Context& context_;
  const int64_t parties_;
  ir::ExprMap<const ir::Binding*> sources_;
  ir::ExprMap<Leaf> values_;
  std::set<std::string, std::greater<>> assumptions_;
  int depth_ = 0;
};

}  // namespace

std::vector<std::string> ForecastTraffic(const Program& program, const ir::Entry& entry) {
  std::atomic<bool> cancelled = false;
  absl::Notification done;
  const std::jthread watchdog([&] { cancelled = !done.WaitForNotificationWithTimeout(kPatience); });
  const absl::Cleanup notify = [&done] { done.Notify(); };
  JobContext job{.memory = std::make_shared<MemoryBudget>(kMemory, "a rehearsal")};
  for (const Program::Parameter& parameter : program.parameters())
    job.parameters[parameter.name] = parameter.default_value;
  const MemoryBudget::Scope memory(job.memory);
  const Invocation invocation{.entry = entry.name(), .round = 1, .population = 2};
  const Context context{job, invocation, cancelled};
  Rehearsal rehearsal(entry, context);
  std::vector<std::string> forecasts;
  for (const ir::Stage& stage : entry.stages()) {
    forecasts.push_back(
        Catch(kFailed, [&] {
          return rehearsal.Describe(stage);
        }).value_or("rounds and bytes that depend on sizes or values which only a run knows"));
  }
  return forecasts;
}

}  // namespace tributary
