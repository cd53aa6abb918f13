#include "runtime/job/asynchronous_rounds.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/options.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"

namespace tributary {
namespace {

// After so many, a notice for each further client would only bury the results.
constexpr size_t kMaxStaleNotices = 10;

bool Contains(const std::vector<ir::Binding>& bindings,
              absl::FunctionRef<bool(const ir::Expr&)> matches) {
  return std::ranges::any_of(
      bindings, [matches](const ir::Binding& each) { return ir::Contains(each.value, matches); });
}

// Whether a draw of the server goes both to the clients and into what follows their merge.
bool SharesDraw(const ir::Entry& step) {
  const ir::Stage& stage = step.stages()[0];
  ir::ExprSet drawn;
  const auto is_drawn = [&drawn](const ir::Expr& node) {
    return drawn.contains(node) || ir::IsData(node, ir::Data::Source::kKey);
  };
  for (const auto& [pattern, value] : stage.prepare) {
    if (!ir::Contains(value, is_drawn)) continue;
    for (const ir::Expr& variable : ir::Leaves(pattern)) drawn.insert(variable);
  }
  const auto uses_draw = [&is_drawn](const std::vector<ir::Binding>& bindings) {
    return std::ranges::any_of(ir::FreeVariables(bindings), is_drawn);
  };
  return uses_draw(stage.up_to_merge) && (uses_draw(stage.after_merge) || uses_draw(step.finish()));
}

// Returns why a step cannot be taken on updates of different ages, if it cannot.
std::optional<std::string> FindObstacle(const Executable& executable) {
  const Program& program = executable.program();
  if (!program.is_process()) return "a main, which runs once and on every client";
  if (executable.has_parties()) return "secrets or parties, who all compute together";
  const ir::Entry& step = *program.Find(Program::kStep);
  const auto is_noise = [](const ir::Expr& node) {
    return ir::CalledIntrinsic(node) == ir::IntrinsicId::kPrivateNoise;
  };
  bool has_noise = Contains(step.finish(), is_noise);
  for (size_t i = 0; i < step.stages().size(); ++i) {
    if (step.traffic(i).is_masked)
      return "a secure sum, whose masks cancel only among clients that start together";
    const ir::Stage& stage = step.stages()[i];
    has_noise |= Contains(stage.prepare, is_noise) || Contains(stage.after_merge, is_noise);
  }
  if (has_noise) {
    return "a private sum over clients. Its epsilon counts on a random sample, and the order of "
           "arrival is none";
  }
  if (step.stages().size() != 1) {
    return absl::StrCat("a step of ", Count(std::ssize(step.stages()), "stage"),
                        ". Each client must do all its work from one message");
  }
  if (SharesDraw(step)) {
    return "a step that sends a random draw and also uses it after the merge, since a stale update "
           "was made with an earlier round's draw";
  }
  const auto is_staleness = [](const ir::Expr& node) {
    return ir::IsData(node, ir::Data::Source::kStaleness);
  };
  if (Contains(step.stages()[0].up_to_merge, is_staleness)) return std::nullopt;
  return "a step that does not declare its clients' results to be updates, since a stale model "
         "would overwrite the state\nhelp: send the change and not the model, and scale it by "
         "tb.staleness() at the clients, as tb.learning does";
}

absl::Status CheckReplay(const Replay& replay, const JobOptions& options) {
  if (!options.speeds.empty())
    return Refused(Option("speeds"), " can have no effect with ", Option("replay"));
  if (options.rounds > std::ssize(replay.buffers)) {
    return Refused(Option("rounds"), " is ", options.rounds, ", but the run of ", Option("replay"),
                   " has ", Count(std::ssize(replay.buffers), "round"));
  }
  for (const std::vector<Arrival>& buffer : replay.buffers) {
    if (std::ssize(buffer) != options.buffer)
      return Refused("the run of ", Option("replay"), " had a ", Option("buffer"), " of ",
                     buffer.size());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status AsynchronousRounds::Check(const JobSpec& spec) {
  const JobOptions& options = spec.options;
  if (!options.buffer) {
    if (options.concurrency) return Refused(Option("concurrency"), " needs ", Option("buffer"));
    if (options.max_staleness) return Refused(Option("max_staleness"), " needs ", Option("buffer"));
    return spec.replay ? Refused(Option("replay"), " needs ", Option("buffer")) : absl::OkStatus();
  }
  if (options.cohort) {
    return Refused(Option("cohort"), " cannot go with ", Option("buffer"), "; ",
                   Option("concurrency"), " says how many clients train at once");
  }
  if (const std::optional<std::string> obstacle = FindObstacle(*spec.executable))
    return Refused(Option("buffer"), " cannot run ", *obstacle);
  return spec.replay ? CheckReplay(*spec.replay, options) : absl::OkStatus();
}

AsynchronousRounds::AsynchronousRounds(const JobSpec& spec, const JobEvents& events,
                                       const Membership& membership,
                                       std::function<int64_t()> next_invocation)
    : spec_(spec),
      events_(events),
      driver_({std::move(next_invocation), std::bind_front(&Membership::Keep, &membership),
               [this](const Participant& client) { NoteTooStale(NameOf(client)); }}) {}

void AsynchronousRounds::NoteTooStale(const std::string& client) {
  if (too_stale_.size() == kMaxStaleNotices || !too_stale_.insert(client).second) return;
  events_.notice(absl::StrCat("dropping an update of client ", client, ", since it is past ",
                              Option("max_staleness"),
                              too_stale_.size() == kMaxStaleNotices ? "; others may follow" : ""));
}

absl::StatusOr<AsynchronousRounds::Plan> AsynchronousRounds::PlanOf(
    int64_t round, std::span<const Participant> clients) {
  if (timetable_ == nullptr) {
    TRIB_ASSIGN_OR_RETURN(timetable_, Timetable::Create(spec_, clients));
    for (size_t i = 0; i < clients.size(); ++i) index_of_place_[clients[i].client.place] = i;
  }
  for (; round_ < round; ++round_) buffer_ = timetable_->Next();
  for (const std::string& client : buffer_.too_stale) NoteTooStale(client);
  Plan plan{buffer_, {}, {{}, earlier_states_}};
  for (const size_t i : MergeOrder(buffer_.arrivals)) {
    const Arrival& arrival = plan.call.arrivals.emplace_back(buffer_.arrivals[i]);
    plan.cohort.push_back(clients[index_of_place_.at(arrival.place)]);
    if (arrival.round < round && !earlier_states_.contains(arrival.round))
      return Refused("cannot resume: the run has not kept the state of round ", arrival.round);
  }
  return plan;
}

void AsynchronousRounds::Keep(int64_t round, const PlacedValues& state) {
  if (timetable_ == nullptr) return;
  const std::set<int64_t> in_use = timetable_->RoundsInUse();
  earlier_states_[round] = state;
  std::erase_if(earlier_states_, [&](const auto& kept) { return !in_use.contains(kept.first); });
}

}  // namespace tributary
