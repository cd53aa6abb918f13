#include "runtime/schedule/update_driver.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "runtime/schedule/reminders.h"

namespace tributary {
namespace {

// One update is waited for this long, between looks at all the others.
constexpr absl::Duration kTick = absl::Milliseconds(1);
constexpr absl::Duration kLeastGrace = absl::Seconds(1);

}  // namespace

// One attempt to fill a buffer.
class UpdateDriver::Round {
 public:
  Round(UpdateDriver& driver, int64_t round, const CallWorkers& workers, MakeRequest make_request)
      : driver_(driver),
        round_(round),
        workers_(workers),
        make_request_(make_request),
        rules_(BufferRules::Of(workers.options, std::ssize(workers.cohort))),
        stream_(FoldKey(FoldKey(workers.options.seed, "idle clients"), round)),
        remaining_(Headcount::Of(workers.cohort)),
        last_news_(Now()) {
    absl::flat_hash_set<const FleetMember*> present;
    for (const Participant& each : workers.cohort) present.insert(each.holder);
    driver_.Stop([&](const Running& update) { return !present.contains(update.site.get()); });
    absl::flat_hash_set<int64_t> busy;
    for (const Update& update : driver_.running_) busy.insert(update.participant.client.place);
    for (const Update& update : driver_.arrived_) busy.insert(update.participant.client.place);
    std::ranges::copy_if(workers.cohort, std::back_inserter(idle_), [&](const Participant& each) {
      return !busy.contains(each.client.place);
    });
  }

  absl::Status Run(const std::atomic<bool>& cancelled) {
    for (absl::Duration wait; !IsFull(); wait = kTick) {
      if (cancelled) return absl::CancelledError("the job was cancelled");
      TRIB_RETURN_IF_ERROR(Collect(wait));
      // If the buffer is spoken for, whoever starts may as well wait for the next state.
      if (Admit() > 0) TRIB_RETURN_IF_ERROR(FillPlaces());
      TRIB_RETURN_IF_ERROR(CheckDeadlines());
    }
    return absl::OkStatus();
  }

 private:
  absl::Time Now() const { return workers_.clock.TimeNow(); }
  bool IsFull() const { return std::ssize(driver_.arrived_) == rules_.buffer; }

  // Whether the buffer keeps room for it. One that takes far longer than others loses that.
  bool IsExpected(const Running& update) const {
    return update.admitted && Now() - *update.admitted < kLeastGrace + 4 * driver_.upload_;
  }

  // Returns the room that is left in the buffer.
  int64_t Admit() {
    int64_t room =
        rules_.buffer - std::ssize(driver_.arrived_) -
        std::ranges::count_if(driver_.running_, std::bind_front(&Round::IsExpected, this));
    driver_.Stop([this](const Running& update) {
      return !update.admitted && update.future->IsComputed() && DropIfTooStale(update);
    });
    for (Running& update : driver_.running_) {
      if (room <= 0) break;
      if (update.admitted || !update.future->IsComputed()) continue;
      update.admitted = Now();
      update.staleness = round_ - update.round;
      update.site->executor->Admit(update.invocation, update.staleness);
      --room;
    }
    return room;
  }

  bool DropIfTooStale(const Running& update) {
    if (round_ - update.round <= rules_.max_staleness) return false;
    driver_.host_.too_stale(update.participant);
    idle_.push_back(update.participant);
    return true;
  }

  // A site that hangs gives no place back, so it would gather them all. One gets no more while it
  // has an update that is far older than the usual, and none gets the last place if it has the
  // others.
  bool IsHeldUp(const FleetMember* site) const {
    const int64_t oldest_usual = round_ - 3 * rules_.concurrency / rules_.buffer - 1;
    int64_t held = 0;
    for (const Running& update : driver_.running_) {
      if (update.site.get() != site) continue;
      if (update.round < oldest_usual) return true;
      ++held;
    }
    return held > 0 && held == rules_.concurrency - 1 && remaining_.sites > 1;
  }

  absl::Status FillPlaces() {
    std::list<Running>& running = driver_.running_;
    std::vector<Participant> passed_over;
    while (std::ssize(running) < rules_.concurrency && !idle_.empty()) {
      const Participant client = TakeAtRandom(idle_, stream_);
      if (rules_.concurrency < remaining_.clients && IsHeldUp(client.holder)) {
        passed_over.push_back(client);
        continue;
      }
      TRIB_ASSIGN_OR_RETURN(SubroundRequest request,
                            make_request_({0, {&client, 1}, client.holder}));
      const int64_t id = request.stage.invocation.id = driver_.host_.next_invocation();
      running.push_back({{client, driver_.host_.keep(client.holder), id, round_},
                         Now(),
                         client.holder->executor->Start(UpdateRequest{std::move(request)})});
    }
    std::ranges::move(passed_over, std::back_inserter(idle_));
    if (!running.empty()) return absl::OkStatus();
    return absl::UnavailableError("too few clients are left for " + Option("buffer"));
  }

  // It waits for the oldest update that has been admitted, or else for the oldest.
  absl::Status Collect(absl::Duration wait) {
    std::list<Running>& running = driver_.running_;
    auto awaited = std::ranges::find_if(running, std::bind_front(&Round::IsExpected, this));
    if (awaited == running.end()) awaited = running.begin();
    const Running* const first = running.empty() ? nullptr : &*awaited;
    for (auto next = running.begin(); next != running.end() && !IsFull();) {
      const std::optional<absl::Status> status =
          next->future->Await(&*next == first ? wait : absl::ZeroDuration());
      if (!status) {
        ++next;
        continue;
      }
      Running done = std::move(*next);
      next = running.erase(next);
      done.site->executor->End(done.invocation);
      last_news_ = Now();
      reminders_ = Reminders();
      if (absl::IsUnavailable(*status) || status->code() == kRefused)
        return DropSite(*done.site, *status);
      TRIB_RETURN_IF_ERROR(*status);
      if (done.admitted) driver_.upload_ += (Now() - *done.admitted - driver_.upload_) / 4;
      if (DropIfTooStale(done)) continue;
      done.result = done.future->Take();
      driver_.arrived_.push_back(std::move(static_cast<Update&>(done)));
    }
    return absl::OkStatus();
  }

  Headcount Without(const FleetMember& site) const {
    return {remaining_.clients - std::ranges::count(workers_.cohort, &site, &Participant::holder),
            remaining_.sites - 1};
  }

  bool CanDoWithout(const FleetMember& site) const {
    const Headcount rest = Without(site);
    return rest.Meets(workers_.quorum) && rest.clients >= rules_.buffer;
  }

  absl::Status DropSite(const FleetMember& site, const absl::Status& cause) {
    driver_.Stop([&site](const Running& update) { return update.site.get() == &site; });
    if (absl::IsUnavailable(cause)) site.executor->MarkSuspect();
    if (!CanDoWithout(site)) return cause;
    remaining_ = Without(site);
    std::erase_if(idle_, [&site](const Participant& each) { return each.holder == &site; });
    workers_.dropped.insert(site.name);
    workers_.notice(absl::StrCat(cause.message(), "; going on without site ", site.name));
    return absl::OkStatus();
  }

  absl::Status CheckDeadlines() {
    if (driver_.running_.empty() || IsFull()) return absl::OkStatus();
    const JobOptions& options = workers_.options;
    const Running& oldest = driver_.running_.front();
    const bool is_late =
        Now() - oldest.since > options.round_timeout.value_or(absl::InfiniteDuration());
    if (const auto site = oldest.site; is_late && CanDoWithout(*site)) {
      return DropSite(*site, absl::UnavailableError(absl::StrCat("worker ", site->name, " is past ",
                                                                 Option("round_timeout"))));
    }
    const absl::Duration waited = Now() - last_news_;
    const bool gives_up = is_late && waited > options.wait.value_or(kLongWait);
    if (waited < reminders_.next() && !gives_up) return absl::OkStatus();
    std::set<std::string> names;
    for (const Running& update : driver_.running_) names.insert(update.site->name);
    const std::string who = "site " + absl::StrJoin(names, ", ");
    const std::string time = absl::FormatDuration(absl::Trunc(waited, absl::Seconds(1)));
    if (gives_up) return Failed("gave up after ", time, " of waiting for ", who);
    reminders_.Give(workers_.notice, who);
    return absl::OkStatus();
  }

  UpdateDriver& driver_;
  const int64_t round_;
  const CallWorkers& workers_;
  const MakeRequest make_request_;
  const BufferRules rules_;
  RandomStream stream_;
  std::vector<Participant> idle_;
  Headcount remaining_;
  absl::Time last_news_;
  Reminders reminders_;
};

absl::StatusOr<std::vector<UpdateDriver::Update>> UpdateDriver::Fill(
    int64_t round, const CallWorkers& workers, const std::atomic<bool>& cancelled,
    MakeRequest make_request) {
  TRIB_RETURN_IF_ERROR(Round(*this, round, workers, make_request).Run(cancelled));
  return std::exchange(arrived_, {});
}

void UpdateDriver::Abandon() {
  Stop([](const Running&) { return true; });
  arrived_.clear();
}

void UpdateDriver::Stop(absl::FunctionRef<bool(const Running&)> matches) {
  running_.remove_if([matches](const Running& update) {
    if (!matches(update)) return false;
    update.site->executor->End(update.invocation);
    return true;
  });
}

}  // namespace tributary
