#include "executors/cuda/lanes.h"

#include <algorithm>
#include <exception>
#include <tuple>
#include <utility>

#include "executors/cuda/fibre.h"
#include "tensor/storage/memory_budget.h"

namespace tributary::cuda {
namespace {

constexpr size_t kStackBytes = 1 << 20;
constexpr int64_t kMaxSubrounds = 256;

thread_local Lane* current = nullptr;

// A thread has one budget in scope at a time. So each side of a switch between stacks ends a scope
// once it runs again, which brings back its own budget.
const std::shared_ptr<MemoryBudget>& NoBudget() {
  static const auto& none = *new std::shared_ptr<MemoryBudget>();
  return none;
}

std::exception_ptr FailureOf(absl::FunctionRef<void()> code) {
  try {
    code();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

Lane* Lane::Current() { return current; }

struct Lanes::Member : Lane {
  static Member& Running() { return static_cast<Member&>(*current); }

  void Pause() const {
    const MemoryBudget::Scope keep(NoBudget());
    fibre->Pause();
  }

  Subround* subround = nullptr;
  int64_t client = -1;  // The subround's own lane has none.
  std::unique_ptr<Fibre> fibre;
  Request* request = nullptr;
};

// A subround and its clients stay on one thread, so they need no lock between them. Others read its
// fields only while all threads are idle.
struct Lanes::Subround {
  bool MayServe(const Member& member) const {
    return member.client < 0 ? lanes > 0 : member.client < turn + lanes;
  }

  int64_t number;
  Host* host;
  Member own;
  // The clients from `turn` up to `end` have begun, and have yet to end their work.
  int64_t turn = 0, end = 0;
  int64_t lanes = 0;  // Its share of the limit.
  bool has_ended = false;
};

// One thread's fibres. It occupies a thread of the pool while it has any.
struct Lanes::Host {
  void Prepare(Member& member, ThreadPool::Task task) {
    if (idle.empty()) idle.push_back(std::make_unique<Fibre>(kStackBytes));
    member.thread = number;
    member.fibre = std::move(idle.back());
    idle.pop_back();
    member.fibre->Assign(std::move(task));
  }

  void Run(Member& member) {
    const MemoryBudget::Scope keep(NoBudget());
    current = &member;
    const bool has_ended = member.fibre->Resume();
    current = nullptr;
    if (!has_ended) return;
    idle.push_back(std::move(member.fibre));
    member.flag = {};
    if (member.client < 0) member.subround->has_ended = true;
  }

  int number = 0;
  // These belong to its thread while it is busy.
  std::deque<Member*> runnable;
  std::vector<Member*> asking;
  std::vector<std::unique_ptr<Fibre>> idle;
  // The lanes' mutex guards these.
  std::vector<Member*> woken;
  std::vector<std::pair<Member*, ThreadPool::Task>> arrivals;
  int subrounds = 0;
  bool is_busy = false, is_scheduled = false;
  absl::CondVar wake;
};

// Some clients of a subround, which run side by side.
class Lanes::Batch {
 public:
  Batch(int64_t first, int64_t count, absl::FunctionRef<void(int64_t, AwaitTurn)> work,
        absl::FunctionRef<void(int64_t)> finish)
      : subround_(*Member::Running().subround),
        first_(first),
        work_(work),
        finish_(finish),
        clients_(count),
        unfinished_(count) {}

  void Run() {
    for (int64_t i = 0; i < std::ssize(clients_); ++i) {
      Client& client = clients_[i];
      client.member.subround = &subround_;
      client.member.client = first_ + i;
      subround_.host->Prepare(client.member, [this, &client] { RunClient(client); });
    }
    subround_.turn = first_;
    subround_.end = first_ + std::ssize(clients_);
    for (Client& client : clients_) subround_.host->runnable.push_back(&client.member);
    subround_.own.Pause();
    for (const Client& client : clients_) {
      if (client.failure) std::rethrow_exception(client.failure);
    }
  }

 private:
  struct Client {
    Member member;
    bool awaits_turn = false;
    std::exception_ptr failure;
  };

  void RunClient(Client& client) {
    const int64_t index = client.member.client;
    const auto await_turn = [&] {
      client.awaits_turn = subround_.turn != index;
      if (client.awaits_turn) client.member.Pause();
      return !has_failed_;
    };
    client.failure = FailureOf([&] { work_(index, await_turn); });
    await_turn();
    has_failed_ |= client.failure != nullptr;
    if (++subround_.turn < subround_.end) {
      Client& next = clients_[subround_.turn - first_];
      if (next.awaits_turn) subround_.host->runnable.push_back(&next.member);
    }
    if (std::exception_ptr earlier = FailureOf([&] { finish_(index); })) client.failure = earlier;
    if (--unfinished_ == 0) subround_.host->runnable.push_back(&subround_.own);
  }

  Subround& subround_;
  const int64_t first_;
  const absl::FunctionRef<void(int64_t, AwaitTurn)> work_;
  const absl::FunctionRef<void(int64_t)> finish_;
  std::vector<Client> clients_;
  int64_t unfinished_;
  bool has_failed_ = false;
};

Lanes::Lanes(int limit, Server server) : server_(std::move(server)), limit_(limit) {}
Lanes::~Lanes() = default;

void Lanes::Start(std::vector<ThreadPool::Task> subrounds, ThreadPool& pool) {
  const absl::MutexLock lock(mutex_);
  pool_ = &pool;
  while (std::ssize(hosts_) < pool.size()) {
    hosts_.push_back(std::make_unique<Host>());
    hosts_.back()->number = static_cast<int>(hosts_.size()) - 1;
  }
  std::ranges::move(subrounds, std::back_inserter(queued_));
  Admit();
}

void Lanes::Admit() {
  // The first clients must already see how many subrounds share the lanes.
  subround_count_ = std::min(std::ssize(subrounds_) + std::ssize(queued_), kMaxSubrounds);
  for (; !queued_.empty() && std::ssize(subrounds_) < kMaxSubrounds; queued_.pop_front()) {
    Host& host = **std::ranges::min_element(hosts_, {}, [](const auto& h) { return h->subrounds; });
    Subround& subround = subrounds_.emplace_back(admitted_++, &host);
    subround.own.subround = &subround;
    ++host.subrounds;
    host.arrivals.emplace_back(&subround.own, std::move(queued_.front()));
    Wake(subround.own);
  }
}

void Lanes::Wake(Member& member) {
  Host& host = *member.subround->host;
  host.woken.push_back(&member);
  if (std::exchange(host.is_busy, true)) return;
  ++busy_hosts_;
  if (std::exchange(host.is_scheduled, true)) return host.wake.Signal();
  pool_->Schedule([self = shared_from_this(), &host] { self->Work(host); });
}

// The last thread to fall idle serves the card.
void Lanes::Work(Host& host) {
  const absl::MutexLock lock(mutex_);
  while (true) {
    while (!host.woken.empty()) RunWoken(host);
    busy_hosts_ -= std::exchange(host.is_busy, false);
    if (busy_hosts_ == 0 && !is_serving_ && !waiting_.empty()) {
      ServeGroup();
    } else if (host.subrounds > 0) {
      host.wake.Wait(&mutex_);
    } else {
      host.is_scheduled = false;
      return;
    }
  }
}

void Lanes::RunWoken(Host& host) {
  for (auto& [member, task] : std::exchange(host.arrivals, {}))
    host.Prepare(*member, std::move(task));
  host.runnable.assign(host.woken.begin(), host.woken.end());
  host.woken.clear();
  mutex_.unlock();
  for (; !host.runnable.empty(); host.runnable.pop_front()) host.Run(*host.runnable.front());
  mutex_.lock();
  for (Member* const member : host.asking) waiting_[member->request->stretch].push_back(member);
  host.asking.clear();
  host.subrounds -= static_cast<int>(subrounds_.remove_if(
      [&host](const Subround& each) { return each.host == &host && each.has_ended; }));
  Admit();
}

void Lanes::ShareOutLanes() {
  int64_t left = limit_;
  for (Subround& subround : subrounds_) {
    subround.lanes = std::min(left, std::max<int64_t>(subround.end - subround.turn, 1));
    left -= subround.lanes;
  }
}

// The oldest lane that is at work always has a share, so some group can be served.
std::vector<Lanes::Member*> Lanes::ChooseGroup() {
  ShareOutLanes();
  const auto age = [](const Member* x) { return std::pair(x->subround->number, x->client); };
  const auto may_be_served = [](const Member* x) { return x->subround->MayServe(*x); };
  std::span<Member*> best;
  const auto rank = [&](std::span<Member*> group) {
    const auto [subround, client] = age(std::ranges::min(group, {}, age));
    return std::tuple(group[0]->request->stretch != nullptr, group.size(), -subround, -client);
  };
  for (auto& [stretch, members] : waiting_) {
    const std::span group(members.begin(), std::ranges::partition(members, may_be_served).begin());
    if (!group.empty() && (best.empty() || rank(group) > rank(best))) best = group;
  }
  std::vector<Member*> chosen(best.begin(), best.end());
  const auto all = waiting_.find(chosen[0]->request->stretch);
  all->second.erase(all->second.begin(), all->second.begin() + std::ssize(chosen));
  if (all->second.empty()) waiting_.erase(all);
  std::ranges::sort(chosen, {}, age);
  return chosen;
}

void Lanes::ServeGroup() {
  const std::vector<Member*> group = ChooseGroup();
  std::vector<Request*> requests;
  requests.reserve(group.size());
  for (const Member* const member : group) requests.push_back(member->request);
  is_serving_ = true;
  mutex_.unlock();
  const size_t served = server_(requests);
  mutex_.lock();
  is_serving_ = false;
  for (Member* const member : std::span(group).subspan(served))
    waiting_[member->request->stretch].push_back(member);
  for (Member* const member : std::span(group).first(served)) Wake(*member);
}

void Lanes::Await(Request& request) {
  Member& member = Member::Running();
  member.request = &request;
  member.subround->host->asking.push_back(&member);
  member.Pause();
}

// Each subround gets an equal part of the lanes, so that their accumulations share launches too.
void Lanes::ForEachClient(int64_t count, absl::FunctionRef<void(int64_t, AwaitTurn)> work,
                          absl::FunctionRef<void(int64_t)> finish) {
  for (int64_t first = 0; first < count;) {
    const int64_t share = std::min(limit_ / subround_count_, 2 * kMaxLanes - client_count_);
    const int64_t size = std::clamp<int64_t>(share, 1, count - first);
    client_count_ += size;
    const std::exception_ptr failure = FailureOf([&] { Batch(first, size, work, finish).Run(); });
    client_count_ -= size;
    if (failure) std::rethrow_exception(failure);
    first += size;
  }
}

void Lanes::Limit(int64_t lanes) { limit_ = std::clamp<int64_t>(lanes, 1, limit_); }

void Lanes::Halve() {
  Limit(std::min<int64_t>(limit_, std::max(client_count_.load(), subround_count_.load())) / 2);
}

}  // namespace tributary::cuda
