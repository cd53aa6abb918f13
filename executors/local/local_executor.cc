#include "executors/local/local_executor.h"

#include <algorithm>
#include <iterator>
#include <mutex>
#include <new>
#include <utility>
#include <variant>

#include "absl/synchronization/mutex.h"
#include "base/error.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "executors/cuda/engine.h"
#include "executors/joint/party.h"
#include "executors/local/cell_check.h"
#include "executors/local/failure_outline.h"
#include "executors/local/partial_on_card.h"
#include "executors/local/slice_safeguards.h"
#include "executors/pending.h"
#include "executors/state_file.h"
#include "secure/aggregation/circle.h"

namespace tributary {
namespace {

using PerClient = std::shared_ptr<const std::vector<Value>>;

void Require(const absl::Status& status) {
  if (!status.ok()) throw Error("client-state", status.message());
}

// A reply that a thread of this process sets.
template <typename Reply>
class LocalFuture final : public Future<Reply> {
 public:
  explicit LocalFuture(std::function<void()> before_waiting = nullptr)
      : before_waiting_(std::move(before_waiting)) {}

  LocalExecutor::Done<Reply> Setter() const {
    return [reply = reply_](absl::StatusOr<Reply> done) { reply->Set(std::move(done)); };
  }

  std::function<void()> Announcer() const {
    return [is_announced = is_announced_] { *is_announced = true; };
  }

  bool IsComputed() const override { return *is_announced_ || reply_->status().has_value(); }

 private:
  std::optional<absl::StatusOr<Reply>> Receive(absl::Duration limit) override {
    if (before_waiting_) before_waiting_();
    return reply_->Take(limit);
  }

  const std::function<void()> before_waiting_;
  const std::shared_ptr<Pending<Reply>> reply_ = std::make_shared<Pending<Reply>>();
  const std::shared_ptr<std::atomic<bool>> is_announced_ = std::make_shared<std::atomic<bool>>();
};

// Calls `work` within the job's memory.
template <typename Work>
absl::StatusOr<std::invoke_result_t<Work>> Attempt(const JobContext& job, const Work& work) {
  try {
    const MemoryBudget::Scope memory(job.memory);
    return work();
  } catch (const Error& error) {
    return WithOutline(error);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  }
}

void Launch(std::vector<ThreadPool::Task> subrounds, const JobContext& job, ThreadPool& pool) {
  if (job.card) return job.card->Start(std::move(subrounds), pool);
  for (ThreadPool::Task& subround : subrounds) pool.Schedule(std::move(subround));
}

// Moving subrounds to another worker costs a few messages, and about two more partials.
absl::Duration CostOfMoving(const ExecutableStage& code) {
  constexpr double kBytesPerSecond = 1e9;
  const int64_t bytes = ir::StaticBytes(code.up_to_merge.outputs()[0].type().member()).value_or(0);
  return absl::Milliseconds(1) + absl::Seconds(2 * static_cast<double>(bytes) / kBytesPerSecond);
}

template <typename Reply, typename... Arguments>
FuturePtr<Reply> StartOn(LocalExecutor& executor, Arguments... arguments) {
  auto future = std::make_unique<LocalFuture<Reply>>();
  executor.Run(std::move(arguments)..., future->Setter());
  return future;
}

}  // namespace

struct LocalExecutor::Job {
  JobSetup setup;
  std::shared_ptr<ClientStore> store;
  std::map<int, NamedRows> datasets;
  mutable PartialsOnCard partials;
};

// What the requests of one invocation share.
struct LocalExecutor::Call {
  void Cancel() {
    cancelled = true;
    staleness.Set(absl::CancelledError(""));
  }

  PerClient Kept(int slice, const ir::Expr& variable) {
    const absl::MutexLock lock(mutex);
    const auto found = kept.find(std::pair(slice, variable));
    return found == kept.end() ? nullptr : found->second;
  }

  void Keep(int slice, const ir::Expr& variable, std::vector<Value> values) {
    const absl::MutexLock lock(mutex);
    kept[std::pair(slice, variable)] =
        std::make_shared<const std::vector<Value>>(std::move(values));
  }

  void Drop(int slice, const std::vector<ir::Expr>& variables) {
    const absl::MutexLock lock(mutex);
    for (const ir::Expr& variable : variables) kept.erase(std::pair(slice, variable));
  }

  // Returns null unless the secure sums of `stage` have begun.
  std::shared_ptr<secure_sum::Member> FindMember(int stage) {
    const absl::MutexLock lock(mutex);
    return members[stage];
  }

  // A stage never gets a second member, so a server that begins again is refused by the first.
  std::shared_ptr<secure_sum::Member> AddMember(const BeginSumRequest& request,
                                                const StageRules& rules) {
    const absl::MutexLock lock(mutex);
    std::shared_ptr<secure_sum::Member>& member = members[request.stage.index];
    if (member != nullptr) return member;
    secure_sum::Member::Options options{.is_site = request.stage.is_at_site,
                                        .terms = rules.terms,
                                        .trust = rules.trust,
                                        .min_sites = rules.site.min_sites,
                                        .min_rows_in_sum = rules.site.min_rows_in_sum,
                                        .before_unmasking = rules.site.before_unmasking};
    for (const Client& client : request.clients)
      options.clients.push_back({client.place, client.name});
    if (rules.site.count_rows) options.rows = rules.site.count_rows(request.clients);
    return member = std::make_shared<secure_sum::Member>(std::move(options));
  }

  std::atomic<bool> cancelled = false;
  Pending<int64_t> staleness;  // Of an update.
  absl::Mutex mutex;
  absl::flat_hash_map<std::pair<int, ir::Expr>, PerClient> kept ABSL_GUARDED_BY(mutex);
  std::map<int, std::shared_ptr<secure_sum::Member>> members ABSL_GUARDED_BY(mutex);  // By stage.
};

// Runs one subround. Its methods throw an Error.
class LocalExecutor::Execution {
 public:
  Execution(const Job& job, Call& call, SubroundRequest request, const StageRules& rules)
      : job_(job),
        call_(call),
        request_(std::move(request)),
        rules_(rules),
        executable_(*job.setup.executable),
        entry_(*executable_.Find(request_.stage.invocation.entry)),
        stage_(entry_.stages[request_.stage.index]),
        traffic_(entry_.source.traffic(request_.stage.index)) {
    if (request_.stage.is_at_site && stage_.reads_state) ReadStates();
    // Until this stage began, the one before might have been asked for again.
    if (const int index = request_.stage.index; index > 0) {
      call_.Drop(request_.slice, entry_.stages[index - 1].spent);
      if (!TakesState(entry_.source)) entry_.stages[index - 1].Release();
    }
  }

  SubroundResult RunAsParty(const SwitchboardPort& port, ThreadPool& pool) {
    party_.emplace(job_.setup, request_, Endpoint(port, call_.cancelled), rules_)
        .Align(job_.datasets);
    return Run(pool);
  }

  SubroundResult RunAsUpdate(std::function<void()> ask_admission, ThreadPool& pool) {
    ask_admission_ = std::move(ask_admission);
    return Run(pool);
  }

  // The partial may be on a card, unless the result is to be sent.
  SubroundResult Run(ThreadPool& pool, bool is_sent = true) {
    const std::unique_ptr<CellCheck> cells =
        rules_.site.check_cells ? rules_.site.check_cells(request_.clients) : nullptr;
    const SliceSafeguards guards(job_.setup, stage_, rules_.site, job_.datasets,
                                 call_.FindMember(request_.stage.index), cells.get());
    JobContext context = job_.setup.context;
    // A party that held a core while it waited could keep another party from it.
    // Lanes wait for each other in the same way, and an update waits for the server.
    if (party_ || context.card || ask_admission_) context.cores = nullptr;
    std::vector<Value> sent = *request_.stage.sent;
    for (Value& value : sent) {
      if (context.card) party_ ? context.card->ToHost(value) : context.card->Share(value);
    }
    if (party_) context.card = nullptr;
    const FederatedBlock& block = stage_.up_to_merge;
    FederatedBlock::Slice slice{.clients = request_.clients, .pool = &pool};
    for (const ir::Expr& variable : block.client_inputs())
      slice.inputs.push_back(Input(variable, static_cast<int>(slice.inputs.size())));
    Context place{context, request_.stage.invocation, call_.cancelled};
    place.safeguards = &guards.safeguards();
    const std::function<int64_t()> staleness = [this] { return Staleness(); };
    place.staleness = &staleness;
    PlacedValues outputs = block.Run(std::move(sent), place, &slice);
    if (place.card) {
      is_sent ? place.card->ToHost(outputs[0].value)
              : job_.partials.Settle(outputs[0].value, place);
      place.card->Check();
    }

    if (cells) cells->Finish();
    if (party_) party_->VerifyRanges();
    SubroundResult result{.partial = std::move(outputs[0].value), .spent = guards.spent()};
    size_t next = 1;
    while (result.released.size() < traffic_.released.size())
      result.released.push_back(std::move(outputs[next++].per_client));
    if (!traffic_.stored.empty())
      result.states = Store(std::span(outputs).subspan(next, traffic_.stored.size()));
    for (next += traffic_.stored.size(); next < outputs.size(); ++next)
      call_.Keep(request_.slice, block.outputs()[next], std::move(outputs[next].per_client));
    return result;
  }

 private:
  int64_t Staleness() {
    if (!ask_admission_) {
      // A server that chose it for one member of a secure sum could scale that one's part to zero.
      const bool is_alone = !request_.stage.is_at_site && !traffic_.is_masked && !traffic_.is_joint;
      return is_alone ? request_.staleness : 0;
    }
    std::call_once(has_asked_, ask_admission_);
    const std::optional<absl::StatusOr<int64_t>> told =
        call_.staleness.Take(absl::InfiniteDuration());
    if (!told || !told->ok()) throw Error("cancelled", "the job was cancelled");
    return **told;
  }

  void ReadStates() {
    for (const Client& client : request_.clients) {
      absl::StatusOr<Value> state = job_.store->Read(client, *executable_.client_state());
      Require(state.status());
      request_.states.push_back(*std::move(state));
    }
  }

  std::function<Value(int64_t)> Input(const ir::Expr& variable, int index) {
    if (executable_.IsClientState(variable)) {
      return [this, variable](int64_t i) {
        return executable_.PartOfState(variable, request_.states[i]);
      };
    }
    if (const auto supplied = request_.supplied.find(index); supplied != request_.supplied.end())
      return [&values = supplied->second](int64_t i) { return values[i]; };
    const int dataset = executable_.DatasetOf(variable);
    if (dataset >= 0 && variable.type().is_at(ir::Placement::kParty)) {
      return [this, variable, rows = job_.datasets.find(dataset)](int64_t i) {
        const std::string& client = request_.clients[i].name;
        if (client != variable.type().party()) return PlaceholderValue(variable.type().member());
        if (rows == job_.datasets.end())
          throw Error("data", "it lacks one of its party's datasets");
        return rows->second.Of(client);
      };
    }
    if (const auto rows = job_.datasets.find(dataset); rows != job_.datasets.end()) {
      return [this, &rows = rows->second](int64_t i) {
        Value own = rows.Of(request_.clients[i].name);
        if (job_.setup.context.card && !party_) job_.setup.context.card->ShareRows(own);
        return own;
      };
    }
    if (dataset >= 0)
      return [this, dataset](int64_t) { return NoRows(executable_.datasets()[dataset]); };
    PerClient kept = call_.Kept(request_.slice, variable);
    if (!kept || kept->size() != request_.clients.size())
      throw Error("stage", "a value that an earlier stage should have kept is not here");
    return [kept = std::move(kept)](int64_t i) { return (*kept)[i]; };
  }

  // Returns the states that are the server's to keep.
  std::vector<Value> Store(std::span<const PlacedValue> parts) {
    const ir::Type& type = *executable_.client_state();
    std::vector<Value> states(request_.clients.size());
    for (size_t i = 0; i < states.size(); ++i) {
      const std::vector<ir::Expr>& stored = traffic_.stored;
      for (size_t part = 0; part < parts.size(); ++part) {
        const Value& value = parts[part].per_client[i];
        if (stored[part].type().has_secret()) {
          states[i].push_back({party_->Store(value[0].tensor, states[i].size())});
        } else {
          Append(states[i], value);
        }
      }
      if (executable_.has_secret_state()) {
        party_->VerifyRanges();
        states[i].push_back({party_->Mark()});
      }
      if (!stage_.reads_state) continue;
      if (const auto name = FindNewNan(request_.states[i], states[i], type)) {
        throw Error("nan", "on client ", request_.clients[i].name,
                    ": the round would put NaN into '", *name, "' of its state")
            .Help(Option("check_numerics"), " names the line that computes it");
      }
    }
    if (!request_.stage.is_at_site) return states;
    Require(job_.store->Write(request_.clients, states, type, request_.stage.invocation.id));
    return {};
  }

  const Job& job_;
  Call& call_;
  SubroundRequest request_;
  const StageRules& rules_;
  const Executable& executable_;
  const ExecutableEntry& entry_;
  const ExecutableStage& stage_;
  const ir::Traffic& traffic_;
  std::optional<Party> party_;
  std::function<void()> ask_admission_;  // Null unless it is an update.
  std::once_flag has_asked_;
};

LocalExecutor::LocalExecutor(JobSetup setup, Catalog catalog, ThreadPool& pool,
                             std::shared_ptr<ClientStore> store)
    : catalog_(std::move(catalog)),
      pool_(pool),
      job_(std::make_shared<Job>(std::move(setup), std::move(store))) {}

LocalExecutor::~LocalExecutor() {
  for (const auto& [invocation, call] : calls_) call->Cancel();
}

absl::StatusOr<Holdings> LocalExecutor::Open() {
  std::multimap<std::string, std::vector<Field>> fields;
  for (const DatasetParameter& parameter : job_->setup.executable->datasets())
    fields.emplace(parameter.name, parameter.fields);
  TRIB_RETURN_IF_ERROR(catalog_.CheckSplits(fields));
  Holdings holdings;
  for (const int index : job_->setup.datasets) {
    const DatasetParameter& parameter = job_->setup.executable->datasets()[index];
    if (!catalog_.Has(parameter.name)) continue;
    TRIB_ASSIGN_OR_RETURN(Dataset dataset,
                          catalog_.Load(parameter.name, parameter.fields, parameter.party));
    const NamedRows& rows =
        job_->datasets.try_emplace(index, std::move(dataset), parameter).first->second;
    holdings[index] = rows.holding();
    if (!job_->setup.wants_fingerprints) continue;
    TRIB_ASSIGN_OR_RETURN(holdings[index].fingerprint,
                          Catch(kRefused, [&] { return rows.Fingerprint(); }));
  }
  for (auto& [index, holding] : holdings) holding.overlaps = FindOverlapping(job_->datasets, index);
  return holdings;
}

int LocalExecutor::threads() const {
  return job_->setup.context.card ? kThreadsOfCard : pool_.size();
}

const std::map<int, NamedRows>& LocalExecutor::datasets() const { return job_->datasets; }

FuturePtr<RangeResult> LocalExecutor::Start(RangeRequest request) {
  auto future = std::make_unique<LocalFuture<RangeResult>>([this] { StartHeld(); });
  const bool is_sent = request.subrounds.size() > 1;
  Hold(std::move(request), StageRules(), is_sent, {.done = future->Setter()});
  if (job_->setup.context.card == nullptr) StartHeld();
  return future;
}

FuturePtr<SubroundResult> LocalExecutor::Start(UpdateRequest request) {
  auto future = std::make_unique<LocalFuture<SubroundResult>>();
  Run(std::move(request), StageRules(), future->Announcer(), future->Setter());
  return future;
}

FuturePtr<SubroundResult> LocalExecutor::Start(PartyRequest request) {
  return StartOn<SubroundResult>(*this, std::move(request), StageRules());
}

FuturePtr<SumReply> LocalExecutor::Start(BeginSumRequest request) {
  return StartOn<SumReply>(*this, std::move(request), StageRules());
}

FuturePtr<SumReply> LocalExecutor::Start(ContinueSumRequest request) {
  return StartOn<SumReply>(*this, std::move(request));
}

std::unique_ptr<AnyFuture> LocalExecutor::Start(DealRequest request) {
  if (!dealer_) dealer_.emplace(job_->setup.context.memory);
  auto future = std::make_unique<LocalFuture<std::monostate>>();
  dealer_->Run(std::move(request.port), Trust(), future->Setter());
  return future;
}

std::shared_ptr<LocalExecutor::Call> LocalExecutor::CallOf(int64_t invocation) {
  std::shared_ptr<Call>& call = calls_[invocation];
  if (call == nullptr) call = std::make_shared<Call>();
  return call;
}

template <typename Reply, typename Work>
ThreadPool::Task LocalExecutor::TaskOf(int64_t invocation, Work work, Done<Reply> done) {
  return [job = job_, call = CallOf(invocation), work = std::move(work),
          done = std::move(done)]() mutable {
    done(Attempt(job->setup.context, [&] { return work(*job, *call); }));
  };
}

std::weak_ptr<RangeRun> LocalExecutor::Hold(RangeRequest request, StageRules rules, bool is_sent,
                                            RangeRun::Observers observers) {
  const StageCall& stage = request.subrounds[0].stage;
  const std::shared_ptr<Call> call = CallOf(stage.invocation.id);
  RangeRun::Work work{request.subrounds[0].slice, static_cast<int>(request.subrounds.size()),
                      request.slices, threads()};
  if (work.subrounds > 1) {
    const ExecutableStage& code =
        job_->setup.executable->Find(stage.invocation.entry)->stages[stage.index];
    work.least_saving = CostOfMoving(code);
    // A server has no card, so the merges that it could have done stay on the CPU.
    work.merge = [job = job_, call, invocation = stage.invocation, &code](Value left, Value right,
                                                                          int64_t first) {
      Context context{job->setup.context, invocation, call->cancelled};
      context.card = nullptr;
      return Attempt(context.job,
                     [&] { return code.Merge(std::move(left), std::move(right), first, context); });
    };
    work.launch = [job = job_, &pool = pool_](std::vector<ThreadPool::Task> subrounds) {
      Launch(std::move(subrounds), job->setup.context, pool);
    };
  }
  work.run = [job = job_, call, subrounds = std::move(request.subrounds), rules = std::move(rules),
              is_sent, &pool = pool_](int index) mutable {
    return Attempt(job->setup.context, [&] {
      return Execution(*job, *call, std::move(subrounds[index]), rules).Run(pool, is_sent);
    });
  };
  const auto range = std::make_shared<RangeRun>(std::move(work), std::move(observers));
  std::ranges::move(range->Begin(), std::back_inserter(held_));
  return range;
}

void LocalExecutor::StartHeld() {
  if (!held_.empty()) Launch(std::exchange(held_, {}), job_->setup.context, pool_);
}

std::weak_ptr<RangeRun> LocalExecutor::Run(RangeRequest request, StageRules rules,
                                           RangeRun::Observers observers) {
  std::weak_ptr<RangeRun> range =
      Hold(std::move(request), std::move(rules), /*is_sent=*/true, std::move(observers));
  StartHeld();
  return range;
}

void LocalExecutor::Run(UpdateRequest request, StageRules rules,
                        std::function<void()> ask_admission, Done<SubroundResult> done) {
  const int64_t invocation = request.subround.stage.invocation.id;
  ThreadPool& threads = update_threads_ ? *update_threads_ : update_threads_.emplace(pool_.size());
  auto work = [request = std::move(request), rules = std::move(rules),
               ask = std::move(ask_admission), &threads](const Job& job, Call& call) mutable {
    return Execution(job, call, std::move(request.subround), rules).RunAsUpdate(ask, threads);
  };
  threads.Schedule(TaskOf(invocation, std::move(work), std::move(done)));
}

void LocalExecutor::Run(PartyRequest request, StageRules rules, Done<SubroundResult> done) {
  const int64_t invocation = request.subround.stage.invocation.id;
  ThreadPool& thread = party_threads_.try_emplace(request.port.member, 1).first->second;
  auto work = [request = std::move(request), rules = std::move(rules), &pool = pool_](
                  const Job& job, Call& call) mutable {
    return Execution(job, call, std::move(request.subround), rules).RunAsParty(request.port, pool);
  };
  thread.Schedule(TaskOf(invocation, std::move(work), std::move(done)));
}

void LocalExecutor::Run(BeginSumRequest request, StageRules rules, Done<SumReply> done) {
  const int64_t invocation = request.stage.invocation.id;
  auto work = [request = std::move(request), rules = std::move(rules)](const Job&, Call& call) {
    return SumReply{call.AddMember(request, rules)->Answer(request.question)};
  };
  pool_.Schedule(TaskOf(invocation, std::move(work), std::move(done)));
}

void LocalExecutor::Run(ContinueSumRequest request, Done<SumReply> done) {
  const int64_t invocation = request.stage.invocation.id;
  auto work = [request = std::move(request)](const Job&, Call& call) {
    const std::shared_ptr<secure_sum::Member> member = call.FindMember(request.stage.index);
    if (!member) throw Error(secure_sum::kCode, "the server has not set up the secure sum");
    return SumReply{member->Answer(request.question)};
  };
  pool_.Schedule(TaskOf(invocation, std::move(work), std::move(done)));
}

void LocalExecutor::Admit(int64_t invocation, int64_t staleness) {
  if (const auto call = calls_.find(invocation); call != calls_.end())
    call->second->staleness.Set(staleness);
}

void LocalExecutor::End(int64_t invocation) {
  if (auto call = calls_.extract(invocation)) call.mapped()->Cancel();
  held_.clear();
  if (job_->setup.context.card) job_->setup.context.card->EndInvocation();
  if (dealer_) dealer_->Stop();
}

}  // namespace tributary
