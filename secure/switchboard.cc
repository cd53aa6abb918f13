#include "secure/switchboard.h"

#include "base/error.h"

namespace tributary {
namespace {

constexpr absl::Duration kTick = absl::Milliseconds(10);

}  // namespace

void Switchboard::Connect(int member, Delivery delivery) {
  const absl::MutexLock lock(mutex_);
  Mailbox& mailbox = mailboxes_[member];
  mailbox.delivery = std::move(delivery);
  for (auto& [from, record] : std::exchange(mailbox.waiting, {}))
    mailbox.delivery(from, std::move(record));
}

void Switchboard::Send(int64_t from, int64_t to, std::string record) {
  if (from < 0 || from > parties_ || to < 0 || to > parties_) return;
  bytes_ += std::ssize(record);
  const absl::MutexLock lock(mutex_);
  Mailbox& mailbox = mailboxes_[to];
  if (mailbox.delivery) return mailbox.delivery(static_cast<int>(from), std::move(record));
  mailbox.waiting.emplace_back(from, std::move(record));
}

Endpoint::Endpoint(SwitchboardPort port, const std::atomic<bool>& cancelled)
    : port_(std::move(port)), cancelled_(cancelled) {
  {
    const absl::MutexLock lock(inbox_->mutex);
    inbox_->records.resize(parties() + 1);
  }
  port_.switchboard->Connect(self(), [inbox = inbox_](int from, std::string record) {
    const absl::MutexLock lock(inbox->mutex);
    inbox->records[from].push_back(std::move(record));
  });
}

void Endpoint::Send(int to, std::string record) const {
  port_.switchboard->Send(self(), to, std::move(record));
}

std::string Endpoint::Receive(int from) const {
  const absl::MutexLock lock(inbox_->mutex);
  std::deque<std::string>& records = inbox_->records[from];
  const auto has_come = [&records] { return !records.empty(); };
  while (!cancelled_) {
    if (!inbox_->mutex.AwaitWithTimeout(absl::Condition(&has_come), kTick)) continue;
    std::string record = std::move(records.front());
    records.pop_front();
    return record;
  }
  throw Error("cancelled", "the job was cancelled");
}

}  // namespace tributary
