#include "runtime/remote/connection.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/escaping.h"
#include "base/metrics.h"
#include "runtime/remote/remote_executor.h"
#include "tensor/diagnostics.h"
#include "transport/messages.h"

namespace tributary {
namespace {

constexpr metrics::Metric kSent{"sent_bytes_total",
                                "Bytes of programs, assets and values sent to workers"};
constexpr metrics::Metric kReceived{"received_bytes_total", "Bytes of results from workers"};
constexpr uint32_t kMaxThreads = 4096;
constexpr size_t kMaxDeviceBytes = 400;
// A worker's profile counts are masked with this, so that their sums do not overflow.
constexpr uint64_t kMaxCount = (uint64_t{1} << 48) - 1;

void CountSent(const Payload& payload) {
  size_t bytes = payload.rest.size();
  for (const Payload::Block& block : payload.blocks)
    bytes += block.is_held ? 0 : block.elements.bytes().size();
  if (bytes > 0) metrics::Count(kSent, static_cast<double>(bytes));
}

void Raise(std::atomic<int>& count, uint32_t to) {
  count = std::max(count.load(), static_cast<int>(to & INT32_MAX));
}

}  // namespace

Connection::Connection(const v1::FromWorker::Hello& hello,
                       std::function<void(const v1::ToWorker*)> start_write,
                       std::function<void()> hang_up)
    : info_{hello.name(),
            hello.pool(),
            hello.has_policy(),
            static_cast<int>(std::clamp(hello.threads(), 1U, kMaxThreads)),
            {hello.datasets().begin(), hello.datasets().end()},
            absl::Now(),
            hello.dealer(),
            WithoutControls(hello.device().substr(0, kMaxDeviceBytes))},
      hang_up_(std::move(hang_up)),
      outbox_(std::move(start_write)),
      last_heard_(info_.since) {}

std::unique_ptr<Executor> Connection::OpenJob(const JobSetup& setup,
                                              std::shared_ptr<SentBlocks> sent) {
  return MakeRemoteExecutor(shared_from_this(), setup, std::move(sent));
}

void Connection::Send(v1::ToWorker message, const Payload& payload) {
  CountSent(payload);
  outbox_.Send(std::move(message), payload);
}

void Connection::SendWithNext(v1::ToWorker message, const Payload& payload) {
  CountSent(payload);
  outbox_.SendWithNext(std::move(message), payload);
}

uint64_t Connection::AddJob(const JobSetup& setup) {
  const absl::MutexLock lock(mutex_);
  jobs_[++last_job_].setup = &setup;
  return last_job_;
}

void Connection::RemoveJob(uint64_t job) {
  const absl::MutexLock lock(mutex_);
  jobs_.erase(job);
}

absl::Duration Connection::SinceAssetRequest(uint64_t job) const {
  const absl::MutexLock lock(mutex_);
  return absl::Now() - jobs_.at(job).last_asset_request;
}

void Connection::SendAsset(uint64_t job, const Assets& assets,
                           const v1::FromWorker::WantAsset& wanted) {
  const auto found = std::ranges::find(assets, wanted.sha256(), &Asset::sha256);
  v1::ToWorker message;
  message.set_job(job);
  message.mutable_asset_part();
  Send(std::move(message),
       {found == assets.end() ? absl::Cord()
                              : (*found)->content().Subcord(wanted.offset(), kAssetPartBytes)});
}

std::shared_ptr<Connection::Expected> Connection::Expect(uint64_t job, uint64_t request,
                                                         uint64_t max_bytes,
                                                         const SwitchboardPort& port) {
  auto expected = std::make_shared<Expected>(max_bytes, port.switchboard, port.member);
  const absl::MutexLock lock(mutex_);
  if (is_lost_) expected->reply.Set(Lost());
  return jobs_[job].expected[request] = expected;
}

void Connection::StopExpecting(uint64_t job, uint64_t request) {
  const absl::MutexLock lock(mutex_);
  if (const auto open = jobs_.find(job); open != jobs_.end()) open->second.expected.erase(request);
}

bool Connection::IsExpecting(uint64_t job) const {
  const absl::MutexLock lock(mutex_);
  return !jobs_.at(job).expected.empty();
}

uint64_t Connection::Ping() {
  absl::ReleasableMutexLock lock(mutex_);
  const uint64_t number = ++last_ping_;
  last_ping_time_ = absl::Now();
  lock.Release();
  v1::ToWorker message;
  message.set_ping(number);
  Send(std::move(message));
  return number;
}

void Connection::NotePong(uint64_t ping) {
  if (ping <= last_pong_) return;
  last_pong_ = ping;
  if (ping != last_ping_) return;
  const absl::Duration taken = last_heard_ - last_ping_time_;
  round_trip_ = std::min(round_trip_.value_or(taken), taken);
}

absl::Duration Connection::round_trip() const {
  const absl::MutexLock lock(mutex_);
  return round_trip_.value_or(absl::ZeroDuration());
}

absl::Duration Connection::silence() const {
  const absl::MutexLock lock(mutex_);
  return absl::Now() - last_heard_;
}

absl::Duration Connection::stall() const {
  const absl::MutexLock lock(mutex_);
  return absl::Now() - last_chunk_;
}

void Connection::HangUp(std::string_view cause) {
  const absl::MutexLock lock(mutex_);
  if (cause_of_end_.empty()) cause_of_end_ = cause;
  if (!is_lost_) hang_up_();
}

std::string Connection::cause_of_end() const {
  const absl::MutexLock lock(mutex_);
  return cause_of_end_;
}

Connection::Expected* Connection::Find(uint64_t job, uint64_t request) {
  const auto open = jobs_.find(job);
  if (open == jobs_.end()) return nullptr;
  const auto found = open->second.expected.find(request);
  return found == open->second.expected.end() ? nullptr : found->second.get();
}

void Connection::Receive(v1::FromWorker message) {
  const absl::MutexLock lock(mutex_);
  last_heard_ = absl::Now();
  const auto has_chunk = [](const v1::FromWorker& each) { return !each.chunk().empty(); };
  if (has_chunk(message) || std::ranges::any_of(message.following(), has_chunk))
    last_chunk_ = last_heard_;
  const auto allow = [this](const v1::FromWorker& first) -> Allowance {
    Expected* const expected = Find(first.job(), first.reply().request());
    if (expected == nullptr) return {};
    expected->is_computed = true;
    return {expected->max_bytes, jobs_.at(first.job()).setup->context.memory};
  };
  inbox_.Add(std::move(message), allow,
             [this](Envelope<v1::FromWorker> envelope) { Deliver(std::move(envelope)); });
}

void Connection::Deliver(Envelope<v1::FromWorker> envelope) {
  const v1::FromWorker& message = envelope.message;
  if (message.has_pong()) NotePong(message.pong());
  if (message.has_leaving()) is_leaving_ = true;
  if (message.has_leaving() && jobs_.empty()) hang_up_();
  const auto job = jobs_.find(message.job());
  if (job == jobs_.end()) return;
  const JobContext& context = job->second.setup->context;
  if (message.has_want_asset() && Find(job->first, 0) != nullptr) {
    job->second.last_asset_request = last_heard_;
    SendAsset(job->first, job->second.setup->executable->program().assets_of_clients(),
              message.want_asset());
  }
  if (message.has_print() && context.print) context.print(message.print());
  if (message.has_record()) {
    v1::Record& record = *envelope.message.mutable_record();
    const Expected* const sender = Find(job->first, record.request());
    if (const auto switchboard = sender ? sender->switchboard.lock() : nullptr)
      switchboard->Send(sender->member, record.member(), std::move(*record.mutable_content()));
  }
  if (message.has_computed()) {
    if (Expected* const expected = Find(job->first, message.computed()))
      expected->is_computed = true;
  }
  if (message.has_progress()) {
    if (Expected* const expected = Find(job->first, message.progress().request())) {
      Raise(expected->finished, message.progress().finished());
      Raise(expected->given_up, message.progress().given_up());
    }
  }
  if (message.has_awaits_approval()) {
    if (Expected* const opening = Find(job->first, 0)) opening->awaits_approval = true;
  }
  if (!message.has_job_opened() && !message.has_reply()) return;
  const auto waiting = job->second.expected.extract(message.reply().request());
  if (!waiting) return;
  for (const v1::ProfileRow& row : message.reply().profile()) {
    if (context.profile == nullptr) break;
    context.profile->Add({row.op(), row.line(), static_cast<int64_t>(row.calls() & kMaxCount),
                          std::chrono::nanoseconds(row.nanoseconds() & kMaxCount)});
  }
  metrics::Count(kReceived, static_cast<double>(envelope.payload.size()));
  waiting.mapped()->reply.Set(std::move(envelope));
}

void Connection::Lose(std::function<void()> then) {
  HangUp("");
  {
    const absl::MutexLock lock(mutex_);
    is_lost_ = true;
    inbox_ = {};
    for (const auto& [number, job] : jobs_) {
      for (const auto& [request, expected] : job.expected) expected->reply.Set(Lost());
    }
  }
  outbox_.Close(std::move(then));
}

absl::Status Connection::Lost() const {
  return absl::UnavailableError("lost the connection to worker " + info_.name);
}

}  // namespace tributary
