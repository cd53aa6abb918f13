#ifndef TRIBUTARY_TESTS_RUNTIME_FAKE_WORKERS_H_
#define TRIBUTARY_TESTS_RUNTIME_FAKE_WORKERS_H_

#include <algorithm>
#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/time/clock_interface.h"
#include "runtime/schedule/dispatcher.h"
#include "secure/aggregation/member.h"

// Workers that exist only on a fake clock, so that a test of minutes of waiting takes no time and
// needs no second thread.
namespace tributary {

// A clock whose time passes only while someone sleeps on it.
class FakeClock final : public absl::Clock {
 public:
  absl::Duration elapsed() const { return now_ - absl::UnixEpoch(); }
  // Calls `event` during the sleep in which that much time has elapsed.
  void At(absl::Duration elapsed, std::function<void()> event) {
    events_.emplace(absl::UnixEpoch() + elapsed, std::move(event));
  }

  absl::Time TimeNow() override { return now_; }
  void Sleep(absl::Duration duration) override { SleepUntil(now_ + duration); }
  void SleepUntil(absl::Time time) override {
    now_ = std::max(now_, time);
    while (!events_.empty() && events_.begin()->first <= now_)
      events_.extract(events_.begin()).mapped()();
  }
  bool AwaitWithDeadline(absl::Mutex* /*mutex*/, const absl::Condition& condition,
                         absl::Time deadline) override {
    if (!condition.Eval()) SleepUntil(deadline);
    return condition.Eval();
  }

 private:
  absl::Time now_ = absl::UnixEpoch();
  std::multimap<absl::Time, std::function<void()>> events_;
};

// A worker with one thread, whose public members are its script and its record. It takes part in
// secure sums in earnest, with one number for each subround, and computes nothing else.
class FakeWorker final : public Executor {
 public:
  explicit FakeWorker(FakeClock& clock) : clock_(clock) {}

  // Each subround of a request takes this long, and the reply then takes `transfer` to arrive.
  absl::Duration latency = absl::Seconds(1);
  absl::Duration transfer;
  // The requests from this number on, counted from 0, end in `failure`.
  int fails_from = INT32_MAX;
  absl::Status failure = absl::UnavailableError("lost");
  // A silent worker has sent nothing since the test began, and answers no ping.
  bool is_silent = false;
  // What it adds to a secure sum. Its subround masks this in place.
  int64_t word = 0;

  std::vector<std::pair<int, int>> subrounds;  // The stage and the slice of each.
  int requests = 0;
  int most_unconsumed = 0;
  int ends = 0;
  bool is_suspect = false;

  bool HasAnswered() const override { return !is_silent || !is_suspect; }
  void MarkSuspect() override { is_suspect = true; }
  absl::Duration silence() const override {
    return is_silent ? clock_.elapsed() : absl::ZeroDuration();
  }
  absl::StatusOr<Holdings> Open() override { return Holdings(); }
  int threads() const override { return 1; }
  void End(int64_t /*invocation*/) override { ++ends; }

  FuturePtr<RangeResult> Start(RangeRequest request) override {
    for (const SubroundRequest& subround : request.subrounds) Note(subround);
    return Reply(RangeResult{{SubroundResult()}}, static_cast<int>(request.subrounds.size()));
  }
  FuturePtr<SubroundResult> Start(UpdateRequest request) override {
    Note(request.subround);
    return Reply(SubroundResult());
  }
  FuturePtr<SubroundResult> Start(PartyRequest request) override {
    Note(request.subround);
    return Reply(SubroundResult());
  }
  FuturePtr<SumReply> Start(BeginSumRequest request) override {
    secure_sum::Member::Options options{.is_site = request.stage.is_at_site};
    for (const Client& client : request.clients) options.clients.push_back({client.place});
    return Reply(SumReply{member_.emplace(std::move(options)).Answer(request.question)});
  }
  FuturePtr<SumReply> Start(ContinueSumRequest request) override {
    return Reply(SumReply{member_->Answer(request.question)});
  }
  std::unique_ptr<AnyFuture> Start(DealRequest /*request*/) override {
    if (requests < fails_from) latency = absl::InfiniteDuration();
    return Reply(std::monostate());
  }

 private:
  template <typename T>
  class Delayed final : public Future<T> {
   public:
    Delayed(FakeWorker& worker, absl::StatusOr<T> reply, int subrounds)
        : worker_(worker),
          reply_(std::move(reply)),
          start_(worker.clock_.TimeNow()),
          each_(worker.latency),
          subrounds_(subrounds) {
      worker.most_unconsumed = std::max(worker.most_unconsumed, ++worker.unconsumed_);
    }
    ~Delayed() override { --worker_.unconsumed_; }

    bool IsComputed() const override { return reply_.ok() && worker_.clock_.TimeNow() >= end(); }

    AnyFuture::Progress progress() const override {
      const int64_t finished = (worker_.clock_.TimeNow() - start_) / each_;
      return {static_cast<int>(std::min<int64_t>(finished, subrounds_ - given_up_)), given_up_};
    }
    void AskToShorten() override {
      given_up_ += (subrounds_ - given_up_ - progress().finished) / 2;
    }

   private:
    absl::Time end() const { return start_ + (subrounds_ - given_up_) * each_; }

    std::optional<absl::StatusOr<T>> Receive(absl::Duration limit) override {
      FakeClock& clock = worker_.clock_;
      const absl::Time arrival = end() + worker_.transfer;
      clock.SleepUntil(std::min(arrival, clock.TimeNow() + limit));
      if (clock.TimeNow() < arrival) return std::nullopt;
      return reply_;
    }

    FakeWorker& worker_;
    const absl::StatusOr<T> reply_;
    const absl::Time start_;
    const absl::Duration each_;
    const int subrounds_;
    int given_up_ = 0;
  };

  void Note(const SubroundRequest& request) {
    subrounds.emplace_back(request.stage.index, request.slice);
    if (member_) member_->Mask({request.clients[0].place}, 0, {{&word, 1}});
  }

  template <typename T>
  FuturePtr<T> Reply(T reply, int count = 1) {
    if (requests++ >= fails_from) return std::make_unique<Delayed<T>>(*this, failure, count);
    return std::make_unique<Delayed<T>>(*this, std::move(reply), count);
  }

  FakeClock& clock_;
  int unconsumed_ = 0;
  std::optional<secure_sum::Member> member_;
};

// One call of an entry point on fake workers, in which each client is a slice. A test adds the
// workers and sets the options before it first uses the dispatcher.
class FakeCall {
 public:
  FakeWorker& AddToPool(std::string name) {
    FakeWorker& worker = Add(std::move(name));
    pool_.push_back(&members_.back());
    return worker;
  }
  void AddClients(int count, const FleetMember* holder = nullptr) {
    for (int i = 0; i < count; ++i) {
      const int64_t place = std::ssize(cohort_);
      cohort_.push_back({{place, std::to_string(place)}, place, std::ssize(members_), holder});
    }
  }
  FakeWorker& AddSite(std::string name, int clients = 1) {
    FakeWorker& worker = Add(std::move(name));
    members_.back().is_site = true;
    AddClients(clients, &members_.back());
    return worker;
  }
  FakeWorker& AddDealer() {
    FakeWorker& worker = Add("dealer");
    dealer_ = &members_.back();
    return worker;
  }

  Dispatcher& dispatcher() {
    if (dispatcher_) return *dispatcher_;
    plan.subrounds = static_cast<int>(cohort_.size());
    workers_.emplace(
        CallWorkers{.cohort = cohort_,
                    .pool = [this] { return pool_; },
                    .dealer = dealer_,
                    .quorum = quorum,
                    .dropped = dropped,
                    .options = options,
                    .clock = clock,
                    .notice = [this](const std::string& line) { notices.push_back(line); }});
    return dispatcher_.emplace(*workers_, plan, 1, cancelled);
  }
  void EndCall() { dispatcher_.reset(); }

  static absl::StatusOr<SubroundRequest> MakeSubround(int stage, const Slice& slice) {
    return SubroundRequest{{.index = stage}, slice.index, {slice.clients[0].client}};
  }

  // Runs the subrounds of a stage that has begun, and lists the slices that it merges in `merged`.
  absl::Status RunSubrounds() {
    merged.clear();
    return dispatcher().RunInOrder<RangeResult>(
        [this](int stage, const Slice& slices) -> absl::StatusOr<FuturePtr<RangeResult>> {
          RangeRequest range;
          for (int i = slices.index; i < slices.index + slices.count; ++i)
            range.subrounds.push_back(*MakeSubround(stage, dispatcher().RangeOf(i)));
          return slices.worker->executor->Start(std::move(range));
        },
        [this](const Slice& slices, const RangeResult& /*result*/) {
          for (int i = 0; i < slices.count; ++i) merged.push_back(slices.index + i);
          return absl::OkStatus();
        },
        pace);
  }

  FakeClock clock;
  JobOptions options;
  CallPlan plan;
  Dispatcher::Pace pace;
  Headcount quorum;
  std::atomic<bool> cancelled = false;
  std::set<std::string> dropped;
  std::vector<std::string> notices;
  std::vector<int> merged;

 private:
  FakeWorker& Add(std::string name) {
    auto executor = std::make_unique<FakeWorker>(clock);
    FakeWorker& worker = *executor;
    members_.push_back({.name = std::move(name), .executor = std::move(executor)});
    return worker;
  }

  std::deque<FleetMember> members_;
  std::vector<const FleetMember*> pool_;
  const FleetMember* dealer_ = nullptr;
  std::vector<Participant> cohort_;
  std::optional<CallWorkers> workers_;
  std::optional<Dispatcher> dispatcher_;
};

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_RUNTIME_FAKE_WORKERS_H_
