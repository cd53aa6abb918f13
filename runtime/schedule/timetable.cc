#include "runtime/schedule/timetable.h"

#include <map>
#include <numeric>
#include <ranges>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/error.h"
#include "base/options.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "runtime/schedule/buffer_rules.h"
#include "runtime/schedule/speeds.h"

namespace tributary {
namespace {

class VirtualClock final : public Timetable {
 public:
  VirtualClock(const JobOptions& options, Speeds speeds, std::span<const Participant> clients)
      : rules_(BufferRules::Of(options, std::ssize(clients))),
        speeds_(speeds),
        stream_(FoldKey(options.seed, "idle clients")),
        idle_(clients.size()) {
    for (const Participant& each : clients) clients_.push_back(each.client);
    std::iota(idle_.begin(), idle_.end(), 0);
  }

  Buffer Next() override {
    ++round_;
    const double start = now_;
    Buffer buffer;
    std::vector<int64_t> waiting;
    while (std::ssize(waiting) < rules_.buffer) {
      // All who arrive at one moment do so before any place is given away.
      if (training_.empty() || training_.begin()->first.first > now_) FillPlaces();
      const auto first = training_.extract(training_.begin());
      const auto [time, index] = first.key();
      const Client& client = clients_[index];
      const int64_t staleness = round_ - first.mapped();
      now_ = time;
      if (staleness > rules_.max_staleness) {
        buffer.too_stale.push_back(client.name);
        idle_.push_back(index);
      } else {
        buffer.arrivals.push_back({client.name, client.place, first.mapped(), staleness});
        waiting.push_back(index);
      }
    }
    idle_.insert(idle_.end(), waiting.begin(), waiting.end());
    buffer.time = now_ - start;
    return buffer;
  }

  std::set<int64_t> RoundsInUse() const override {
    std::set<int64_t> rounds;
    for (const int64_t round : training_ | std::views::values) {
      if (round_ - round < rules_.max_staleness) rounds.insert(round);
    }
    return rounds;
  }

 private:
  void FillPlaces() {
    while (std::ssize(training_) < rules_.concurrency && !idle_.empty()) {
      const int64_t index = TakeAtRandom(idle_, stream_);
      training_[{now_ + speeds_.TimeOf(clients_[index].place), index}] = round_;
    }
  }

  const BufferRules rules_;
  const Speeds speeds_;
  RandomStream stream_;
  std::vector<Client> clients_;
  std::vector<int64_t> idle_;  // Indices in `clients_`.
  // The round that each client was sent, by its time of arrival and its index.
  std::map<std::pair<double, int64_t>, int64_t> training_;
  int64_t round_ = 0;
  double now_ = 0;
};

class Replayed final : public Timetable {
 public:
  explicit Replayed(const Replay& replay)
      : buffers_(replay.buffers), last_use_(buffers_.size() + 1) {
    for (int64_t round = 1; round <= std::ssize(buffers_); ++round) {
      for (const Arrival& arrival : buffers_[round - 1]) last_use_[arrival.round] = round;
    }
  }

  Buffer Next() override {
    in_use_.insert(++round_);
    std::erase_if(in_use_, [this](int64_t round) { return last_use_[round] <= round_; });
    return {buffers_[round_ - 1]};
  }

  std::set<int64_t> RoundsInUse() const override { return in_use_; }

 private:
  const std::vector<std::vector<Arrival>>& buffers_;
  std::vector<int64_t> last_use_;  // For each round, the last whose buffer needs its state.
  std::set<int64_t> in_use_;
  int64_t round_ = 0;
};

absl::Status CheckFits(const Replay& replay, std::span<const Participant> clients) {
  absl::flat_hash_set<int64_t> places;
  for (const Participant& each : clients) places.insert(each.client.place);
  int64_t round = 0;
  for (const std::vector<Arrival>& buffer : replay.buffers) {
    ++round;
    absl::flat_hash_set<int64_t> seen;
    for (const Arrival& arrival : buffer) {
      if (!places.contains(arrival.place)) {
        return Refused("round ", round, " has client ", arrival.client, " at place ", arrival.place,
                       " of the roster, but this run has ", Count(std::ssize(clients), "client"));
      }
      if (!seen.insert(arrival.place).second || arrival.round < 1 || arrival.round > round ||
          arrival.staleness < 0) {
        return Refused("round ", round, " cannot have had that arrival of client ", arrival.client);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Timetable>> Timetable::Create(const JobSpec& spec,
                                                             std::span<const Participant> clients) {
  if (spec.replay) {
    TRIB_RETURN_IF_ERROR(Annotate(CheckFits(*spec.replay, clients), Option("replay")));
    return std::make_unique<Replayed>(*spec.replay);
  }
  TRIB_ASSIGN_OR_RETURN(const Speeds speeds, Speeds::Of(spec.options));
  return std::make_unique<VirtualClock>(spec.options, speeds, clients);
}

}  // namespace tributary
