#include "executors/local/local_executor.h"

#include <utility>

#include "absl/synchronization/mutex.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "executors/joint/alignment.h"
#include "executors/joint/party.h"
#include "executors/local/local_subround.h"
#include "executors/local/slice_safeguards.h"
#include "executors/state_file.h"
#include "secure/aggregation/circle.h"
#include "secure/sharing/secret.h"

namespace tributary {
namespace {

using PerClient = std::shared_ptr<const std::vector<Value>>;

// The name of the payload that WithoutDetails gives.
constexpr std::string_view kOutline = "tributary/outline";

// These have nothing of the data.
bool IsAboutProtocol(const Error& error) {
  return error.code() == kAlignmentCode || error.code() == Trust::kCode ||
         error.code() == secure_sum::kCode || error.code() == SiteRules::kCode;
}

bool IsRefusal(const Error& error) {
  return IsAboutProtocol(error) || error.code() == secret::kInputCode;
}

std::string Outline(const Error& error) {
  if (IsAboutProtocol(error) || error.code() == secret::kRangeCode) return error.Render();
  if (error.code() == secret::kInputCode)
    return Error(secret::kInputCode,
                 "the owner refused to share a value that is not finite, or is out of range")
        .At(error.location())
        .Render();
  if (error.code() == MemoryBudget::kCode) {
    return Error(MemoryBudget::kCode, "the job needs more memory than the site allows (max_memory)")
        .At(error.location())
        .Render();
  }
  return Error(error.code().c_str(), "the site's policy keeps the details in its own log")
      .At(error.location())
      .Render();
}

void Require(const absl::Status& status) {
  if (!status.ok()) throw Error("client-state", status.message());
}

}  // namespace

struct LocalExecutor::Job {
  JobSetup setup;
  std::shared_ptr<ClientStore> store;
  std::map<int, NamedRows> datasets;
};

// One invocation.
struct LocalExecutor::Call {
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

  // The first question of a stage makes it. It is null before that.
  std::shared_ptr<secure_sum::Member> MemberFor(const SubroundRequest& request) {
    const absl::MutexLock lock(mutex);
    std::shared_ptr<secure_sum::Member>& member = members[request.stage];
    if (member != nullptr || request.question.empty()) return member;
    secure_sum::Member::Options options{.is_site = request.is_at_site,
                                        .terms = request.terms,
                                        .trust = request.trust,
                                        .min_sites = request.site_rules.min_sites,
                                        .before_unmasking = request.site_rules.before_unmasking};
    for (const Client& client : request.clients) options.clients.push_back(client.place);
    return member = std::make_shared<secure_sum::Member>(std::move(options));
  }

  std::atomic<bool> cancelled = false;
  absl::Mutex mutex;
  absl::flat_hash_map<std::pair<int, ir::Expr>, PerClient> kept ABSL_GUARDED_BY(mutex);
  std::map<int, std::shared_ptr<secure_sum::Member>> members ABSL_GUARDED_BY(mutex);  // By stage.
};

// One subround. It throws an Error.
class LocalExecutor::Execution {
 public:
  Execution(const Job& job, Call& call, SubroundRequest request)
      : job_(job),
        call_(call),
        request_(std::move(request)),
        executable_(*job.setup.executable),
        entry_(*executable_.Find(request_.invocation.entry)),
        stage_(entry_.stages[request_.stage]) {}

  SubroundResult Run(ThreadPool& pool) {
    const MemoryBudget::Scope memory(job_.setup.context.memory);
    std::shared_ptr<secure_sum::Member> member = call_.MemberFor(request_);
    if (!request_.question.empty()) return {{{Tensor::Scalar(member->Answer(request_.question))}}};
    const SliceSafeguards guards(job_.setup, request_, job_.datasets, std::move(member));
    if (request_.is_at_site && stage_.reads_state) ReadStates();
    const ir::Traffic& traffic = entry_.source.traffic(request_.stage);
    JobContext context = job_.setup.context;
    if (traffic.is_joint) {
      // A party that held a core while it waited could keep another from it.
      context.cores = nullptr;
      party_.emplace(job_.setup, request_, call_.cancelled).Align(job_.datasets);
    }
    const FederatedBlock& block = stage_.up_to_merge;
    FederatedBlock::Slice slice{.clients = request_.clients, .pool = &pool};
    for (const ir::Expr& variable : block.client_inputs())
      slice.inputs.push_back(Input(variable, static_cast<int>(slice.inputs.size())));
    Context place{context, request_.invocation, call_.cancelled};
    place.safeguards = &guards.safeguards();
    PlacedValues outputs = block.Run(*request_.sent, place, &slice);

    if (party_) party_->VerifyRanges();
    SubroundResult result{.partial = std::move(outputs[0].value), .spent = guards.spent()};
    size_t next = 1;
    while (result.released.size() < traffic.released.size())
      result.released.push_back(std::move(outputs[next++].per_client));
    if (!traffic.stored.empty())
      result.states = Store(std::span(outputs).subspan(next, traffic.stored.size()));
    for (next += traffic.stored.size(); next < outputs.size(); ++next)
      call_.Keep(request_.slice, block.outputs()[next], std::move(outputs[next].per_client));
    return result;
  }

 private:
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
    if (const auto rows = job_.datasets.find(dataset); rows != job_.datasets.end())
      return [this, &rows = rows->second](int64_t i) { return rows.Of(request_.clients[i].name); };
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
      const std::vector<ir::Expr>& stored = entry_.source.traffic(request_.stage).stored;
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
            .Help("--check-numerics names the line that computes it");
      }
    }
    if (!request_.is_at_site) return states;
    Require(job_.store->Write(request_.clients, states, type, request_.invocation.id));
    return {};
  }

  const Job& job_;
  Call& call_;
  SubroundRequest request_;
  const Executable& executable_;
  const ExecutableEntry& entry_;
  const ExecutableStage& stage_;
  std::optional<Party> party_;
};

LocalExecutor::LocalExecutor(JobSetup setup, Catalog catalog, ThreadPool& pool,
                             std::shared_ptr<ClientStore> store)
    : catalog_(std::move(catalog)),
      pool_(pool),
      job_(std::make_shared<Job>(std::move(setup), std::move(store))) {}

LocalExecutor::~LocalExecutor() {
  for (const auto& [invocation, call] : calls_) call->cancelled = true;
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
  return holdings;
}

const std::map<int, NamedRows>& LocalExecutor::datasets() const { return job_->datasets; }

std::unique_ptr<Subround> LocalExecutor::Start(SubroundRequest request) {
  auto subround = std::make_unique<LocalSubround>();
  Run(std::move(request), [result = subround->result](absl::StatusOr<SubroundResult> done) {
    result->Set(std::move(done));
  });
  return subround;
}

void LocalExecutor::Run(SubroundRequest request,
                        std::function<void(absl::StatusOr<SubroundResult>)> done) {
  std::shared_ptr<Call>& call = calls_[request.invocation.id];
  if (call == nullptr) call = std::make_shared<Call>();
  ThreadPool& threads = request.port.switchboard
                            ? party_threads_.try_emplace(request.port.member, 1).first->second
                            : pool_;
  threads.Schedule([job = job_, call, &pool = pool_, request = std::move(request),
                    done = std::move(done)]() mutable {
    std::string outline;
    bool is_refusal = false;
    absl::StatusOr<SubroundResult> result = Catch(kFailed, [&] {
      try {
        return Execution(*job, *call, std::move(request)).Run(pool);
      } catch (const Error& error) {
        outline = Outline(error);
        is_refusal = IsRefusal(error);
        throw;
      }
    });
    if (outline.empty()) return done(std::move(result));
    absl::Status failure(is_refusal ? kRefused : kFailed, result.status().message());
    failure.SetPayload(kOutline, absl::Cord(outline));
    done(failure);
  });
}

void LocalExecutor::End(int64_t invocation) {
  if (auto call = calls_.extract(invocation)) call.mapped()->cancelled = true;
}

absl::Status WithoutDetails(const absl::Status& failure) {
  return {failure.code() == kRefused ? kRefused : kFailed,
          std::string(failure.GetPayload(kOutline).value_or(absl::Cord("out of memory")))};
}

}  // namespace tributary
