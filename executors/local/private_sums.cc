#include "executors/local/private_sums.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <optional>
#include <utility>

#include "base/tiles.h"
#include "data/partition/rows.h"
#include "executors/cuda/engine.h"
#include "executors/local/safeguards.h"
#include "secure/privacy/clipped_sum.h"
#include "secure/privacy/clipping.h"
#include "secure/privacy/noise.h"
#include "tensor/dispatch.h"
#include "tensor/storage/memory_budget.h"

namespace tributary {
namespace {

using ir::IntrinsicId;

// From here on, the noise dwarfs what the rounding of factors loses.
constexpr double kLeastNoiseForFactors = 0.01;

// `like` has the arrays of `parts`.
privacy::ClippedSum EmptySum(const ir::Type& parts, std::span<const Leaf> like, const Leaf& clips) {
  std::vector<privacy::ClippedSum::Part> shapes;
  for (const ir::Type& part : parts.elements()) {
    shapes.push_back({ir::Leaves(part).size(), clips.tensor.data<double>()[shapes.size()]});
  }
  return {std::move(shapes), ToTensors(like)};
}

// From what the call's function gave. It multiplies out the factors that cannot stay apart.
std::vector<privacy::Term> TermsOf(const plan::PrivateCall& call, Value given, bool keeps_factors) {
  std::vector<privacy::Term> terms;
  auto next = given.begin();
  for (const bool is_factored : call.is_factored) {
    privacy::Term& term = terms.emplace_back(std::move(next++->tensor));
    if (!is_factored) continue;
    term.right = std::move(next++->tensor);
    if (keeps_factors && term.array.dims()[0] == 1 && term.array.dtype() == DType::kFloat32)
      continue;
    term = {Apply("ops.matmul", {term.array, term.right}, {true, false})};
  }
  return terms;
}

double RateOf(const Leaf& leaf) {
  const auto rate = leaf.tensor.As<double>();
  if (!(rate > 0 && rate <= 1))
    throw Error("privacy", "the rate must be above 0 and at most 1, not ", rate);
  return rate;
}

// Parts that are released together are one Gaussian mechanism (McMahan et al. 2018).
privacy::Mechanism StepOf(const Leaf& rate, const Leaf& noises) {
  double precision = 0;
  for (const double noise : noises.tensor.values<double>()) {
    if (!(noise >= 0 && noise <= privacy::kMostNoise))
      throw Error("privacy", "the noise must be from 0 to ", privacy::kMostNoise, ", not ", noise);
    precision += 1 / (noise * noise);
  }
  return {1 / std::sqrt(precision), RateOf(rate)};
}

// Never more likely than `rate`, which is what is accounted for.
bool IsSampled(double rate, privacy::SecretRandom& random) {
  return random.Uniform() + 0x1p-53 <= rate;
}

// Draws inside the function differ from unit to unit, and it can reach no safeguard.
Context Inside(Context context, uint64_t salt) {
  context.safeguards = nullptr;
  context.salt = salt;
  return context;
}

int64_t CountRows(std::span<const Leaf> rows) {
  const int64_t count = rows[0].tensor.dims()[0];
  for (const Leaf& column : rows) {
    if (column.tensor.dims()[0] == count) continue;
    throw Error("shape", "the arrays of a private sum have different numbers of rows: ", count,
                " and ", column.tensor.dims()[0]);
  }
  if (count > privacy::kMaxContributions)
    throw Error("limit", "a private sum takes at most ", privacy::kMaxContributions, " rows");
  return count;
}

Value RowsOfUnit(std::span<const Leaf> rows, const Units* units, int64_t unit) {
  Value picked;
  for (const Leaf& column : rows) {
    picked.push_back({units == nullptr ? SliceRows(column.tensor, unit, unit + 1)
                                       : TakeRows(column.tensor, units->RowsOf(unit))});
  }
  return picked;
}

class Operands {
 public:
  Operands(const ir::Type& argument, std::span<const Leaf> leaves) {
    for (const ir::Type& type : argument.elements()) {
      const size_t count = type.is_function() ? 0 : ir::Leaves(type).size();
      parts_.push_back(leaves.first(count));
      leaves = leaves.subspan(count);
    }
  }

  std::span<const Leaf> operator[](size_t i) const { return parts_[i]; }

 private:
  std::vector<std::span<const Leaf>> parts_;
};

struct SampledUnit {
  int64_t unit;
  uint64_t salt;
};

// How many sums of their own idle threads may keep, if each takes this much memory. A large model's
// kernels are shared instead.
int CountLanes(int64_t units, int64_t lane_bytes, const JobContext& job) {
  constexpr int64_t kLeastUnits = 8, kMostBytes = 64 << 20, kShareOfLimit = 8;
  const int64_t room = job.memory ? job.memory->limit() / kShareOfLimit : INT64_MAX;
  if (lane_bytes > kMostBytes) return 1;
  return static_cast<int>(
      std::clamp<int64_t>(std::min(units / kLeastUnits, room / (lane_bytes + 1)), 1, kMaxTiles));
}

// Adds each unit to `first`, by `add(unit, context, sum)`, which returns the memory that it took.
// Sums are exact, so it does not matter which thread takes which unit. If it `may_share` the units,
// a lack of memory may be another unit's doing, and so is thrown and never excused.
privacy::ClippedSum AddUnits(
    std::span<const SampledUnit> units, privacy::ClippedSum first, bool may_share,
    absl::FunctionRef<privacy::ClippedSum()> empty,
    absl::FunctionRef<int64_t(int64_t, const Context&, privacy::ClippedSum&)> add,
    const Context& context) {
  constexpr size_t kUnitsAtOnce = 16;
  std::vector<privacy::ClippedSum> sums;
  sums.push_back(std::move(first));
  // The first unit runs alone, and shows how much memory one takes.
  for (int most_lanes = may_share ? 0 : 1; !units.empty();) {
    if (context.turn != nullptr) context.turn->Offer();
    const int lanes = std::clamp(most_lanes, 1, ThreadsForTiles());
    while (std::ssize(sums) < lanes) sums.push_back(empty());
    const std::span some =
        units.first(std::min(lanes == 1 ? 1 : lanes * kUnitsAtOnce, units.size()));
    units = units.subspan(some.size());
    std::vector<std::optional<Error>> errors(some.size());
    std::atomic<size_t> next = 0;
    ForEachTile(lanes, [&](int lane) {
      const MemoryBudget::Scope memory(context.job.memory);
      for (size_t i = next++; i < some.size(); i = next++) {
        Context inside = Inside(context, some[i].salt);
        // One unit's failure must be known before the next unit runs.
        inside.card = nullptr;
        if (lanes > 1) inside.turn = nullptr;
        try {
          const int64_t bytes = add(some[i].unit, inside, sums[lane]);
          if (most_lanes == 0) most_lanes = CountLanes(std::ssize(units), bytes, context.job);
        } catch (const Error& error) {
          errors[i] = error;
        }
      }
    });
    for (const std::optional<Error>& error : errors) {
      if (!error) continue;
      if (!context.safeguards->excuse || (may_share && error->code() == MemoryBudget::kCode))
        throw Error(*error);
      context.safeguards->excuse(*error);
    }
    if (context.cancelled) throw Error("cancelled", "the job was cancelled");
  }
  ForEachTile(static_cast<int>(sums.size()), [&](int lane) {
    const MemoryBudget::Scope memory(context.job.memory);
    sums[lane].Flush();
  });
  for (privacy::ClippedSum& other : std::span(sums).subspan(1))
    sums[0].AddWords(std::move(other).Words());
  return std::move(sums[0]);
}

Value SumOverRows(const plan::PrivateCall& call, const Operands& operands, Contribute contribute,
                  const Context& context) {
  const Safeguards& safeguards = *context.safeguards;
  const std::span<const Leaf> rows = operands[1], like = operands[2];
  const privacy::Mechanism step = StepOf(operands[4][0], operands[5][0]);
  const auto empty = [&] { return EmptySum(call.argument.elements()[2], like, operands[3][0]); };
  privacy::ClippedSum first = empty();
  const int64_t count = CountRows(rows);
  const Units* const units = safeguards.units(*context.client, count);
  safeguards.charge_rows(*context.client, step);
  privacy::SecretRandom random;
  std::vector<SampledUnit> sampled;
  for (int64_t unit = 0, end = units ? units->size() : count; unit < end; ++unit) {
    if (IsSampled(step.rate, random)) sampled.push_back({unit, random.Bits()});
  }
  int64_t sum_bytes = 0;
  for (const Leaf& array : like) sum_bytes += array.tensor.size() * int64_t{sizeof(int64_t)};
  const auto add = [&](int64_t unit, const Context& inside, privacy::ClippedSum& sum) {
    Contribution given = contribute.call(RowsOfUnit(rows, units, unit), inside);
    sum.Add(TermsOf(call, std::move(given.leaves), step.noise >= kLeastNoiseForFactors));
    return given.kept_bytes + sum_bytes;
  };
  std::optional<privacy::ClippedSum> total;
  try {
    total = AddUnits(sampled, std::move(first), true, empty, add, context);
  } catch (const Error& error) {
    if (error.code() != MemoryBudget::kCode) throw;
    contribute.release();
    total = AddUnits(sampled, empty(), false, empty, add, context);
  }
  return ToValue(std::move(*total).Release(
      operands[5][0].tensor.values<double>(), [like](size_t i) { return like[i].tensor.dtype(); },
      random));
}

// It rewrites every word in either case, so that both take the same time.
void KeepOrZero(bool keeps, Tensors& words) {
  // The compiler could otherwise make one loop for each case, and drop the one that keeps.
  const volatile int64_t opaque = -static_cast<int64_t>(keeps);
  const int64_t mask = opaque;
  for (Tensor& array : words) {
    for (int64_t& word : std::span(array.mutable_data<int64_t>(), array.size())) word &= mask;
  }
}

Value ContributionOfClient(const plan::PrivateCall& call, const Operands& operands,
                           Contribute contribute, const Context& context) {
  privacy::ClippedSum total = EmptySum(call.argument.elements()[2], operands[2], operands[3][0]);
  privacy::SecretRandom random;
  const bool is_sampled = IsSampled(RateOf(operands[4][0]), random);
  if (is_sampled || context.safeguards->hides_sample) {
    Value given =
        contribute.call({operands[1].begin(), operands[1].end()}, Inside(context, 0)).leaves;
    if (context.card) context.card->ToHost(given);
    total.Add(TermsOf(call, std::move(given), false));
  }
  Tensors words = std::move(total).Words();
  if (context.safeguards->hides_sample) KeepOrZero(is_sampled, words);
  return ToValue(words);
}

Value AddNoise(const ir::Type& argument, const Operands& operands, const Context& context) {
  privacy::ClippedSum total = EmptySum(argument.elements()[0], operands[0], operands[1][0]);
  total.Set(ToTensors(operands[0]));
  context.safeguards->charge_clients(StepOf(operands[2][0], operands[3][0]));
  privacy::SecretRandom random;
  return ToValue(std::move(total).Release(
      operands[3][0].tensor.values<double>(), [](size_t) { return DType::kFloat64; }, random));
}

}  // namespace

Value RunPrivately(const plan::PrivateCall& call, Value leaves, Contribute contribute,
                   const Context& context) {
  const Operands operands(call.argument, leaves);
  if (context.card && call.id == IntrinsicId::kPrivateContribution)
    context.card->ToHost(std::span(leaves).subspan(operands[1].size()));
  const Safeguards* const safeguards = context.safeguards;
  if (call.id == IntrinsicId::kPrivateNoise) {
    if (safeguards == nullptr || !safeguards->charge_clients)
      throw Error("privacy", "the noise of a sum over clients is added at the server");
    return AddNoise(call.argument, operands, context);
  }
  if (safeguards == nullptr || context.client == nullptr) {
    throw Error("privacy", "a private sum over rows runs at a client, and not inside another")
        .Help("call it in the function that is given to tb.federated_map");
  }
  return call.id == IntrinsicId::kPrivateSum
             ? SumOverRows(call, operands, contribute, context)
             : ContributionOfClient(call, operands, contribute, context);
}

}  // namespace tributary
