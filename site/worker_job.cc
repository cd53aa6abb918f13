#include "site/worker_job.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "base/unique_id.h"
#include "compiler/encoding.h"
#include "executors/joint/delivery.h"
#include "secure/privacy/encoding.h"
#include "site/held_results.h"
#include "site/relay.h"
#include "site/site_guard.h"
#include "tensor/diagnostics.h"
#include "tensor/storage/format.h"
#include "transport/messages.h"
#include "transport/payload.h"

namespace tributary {
namespace {

constexpr metrics::Metric kSubrounds{"subrounds_total", "Subrounds that ended here, by outcome"};
constexpr metrics::Metric kReleased{"released_bytes_total", "Bytes of results given to the server"};
constexpr size_t kMaxPrintedBytes = 1 << 20;

void Report(Profile& profile, v1::FromWorker::SubroundDone& done) {
  for (const Profile::Row& row : profile.TakeRows()) {
    v1::ProfileRow& sent = *done.add_profile();
    sent.set_op(row.op);
    sent.set_line(row.line);
    sent.set_calls(row.calls);
    sent.set_nanoseconds(row.time.count());
  }
}

absl::StatusOr<JobSetup> ReadSetup(const v1::ToWorker::OpenJob& request, std::string_view bytes) {
  if (!IsUniqueId(request.id())) return Refused("the job has no id");
  TRIB_ASSIGN_OR_RETURN(Program program, DecodeProgram(bytes));
  if (Digest(program) != request.digest())
    return Refused("the program does not have the digest that came with it");
  Settings settings;
  for (const auto& [name, number] : request.parameters())
    settings[name] = number.has_real() ? FloatRepr(number.real()) : absl::StrCat(number.integer());
  JobSetup setup{.context = {.seed = request.seed(), .check_numerics = request.check_numerics()},
                 .wants_fingerprints = true};
  TRIB_RETURN_IF_ERROR(
      Catch(kRefused, [&] { secret::CheckFractionBits(request.fraction_bits()); }));
  setup.context.fraction_bits = static_cast<int>(request.fraction_bits());
  if (request.profile()) setup.context.profile = std::make_shared<Profile>();
  TRIB_ASSIGN_OR_RETURN(setup.context.parameters, program.ResolveParameters(settings));
  TRIB_ASSIGN_OR_RETURN(setup.executable, Executable::Create(std::move(program)));
  for (const uint32_t dataset : request.datasets()) {
    if (dataset >= setup.executable->datasets().size())
      return Refused("the program has no dataset ", dataset);
    setup.datasets.push_back(static_cast<int>(dataset));
  }
  return setup;
}

// A server that told parties different things could shift their secrets, and learn from the result.
Terms TermsOf(const v1::ToWorker::OpenJob& request, const JobContext& context) {
  Terms terms = {{"the job", request.id()},
                 {"the program", request.digest()},
                 {"--seed", absl::StrCat(context.seed)},
                 {"--fraction-bits", absl::StrCat(context.fraction_bits)},
                 {"--check-numerics", absl::StrCat(context.check_numerics)}};
  for (const auto& [name, value] : context.parameters) terms["--set " + name] = value.ToString();
  return terms;
}

}  // namespace

// Its methods run on the job's own thread, except Finish.
class WorkerJob::Running {
 public:
  Running(Workplace& workplace, std::shared_ptr<Outbox<v1::FromWorker>> outbox,
          const v1::ToWorker& opening)
      : workplace_(workplace),
        outbox_(std::move(outbox)),
        number_(opening.job()),
        log_(Log().With("job", opening.open_job().id())),
        relay_(outbox_, number_),
        pool_(workplace.options.threads) {}
  ~Running() { EndInvocation(); }

  // Returns the answer for the server.
  v1::FromWorker Open(const v1::ToWorker::OpenJob& request, absl::Cord program) {
    v1::FromWorker reply = Message();
    v1::FromWorker::JobOpened& opened = *reply.mutable_job_opened();
    if (const absl::StatusOr<Holdings> holdings = Load(request, program.Flatten()); holdings.ok()) {
      log_.With("analyst", request.analyst()).Info("opened program ", request.digest());
      for (const auto& [dataset, holding] : *holdings)
        ToProto(dataset, holding, *opened.add_holdings());
    } else {
      if (!guard_) log_.Warning("refused: ", holdings.status().message());
      ToProto(holdings.status(), *opened.mutable_failure());
      opened.set_uninvolved(setup_.executable && std::ranges::none_of(setup_.datasets, [&](int i) {
                              return workplace_.options.catalog.Has(
                                  setup_.executable->datasets()[i].name);
                            }));
      executor_ = nullptr;
    }
    return reply;
  }

  int64_t memory_limit() const { return executor_ ? setup_.context.memory->limit() : 0; }

  void Handle(Envelope<v1::ToWorker> envelope) {
    if (executor_ == nullptr) return;
    const v1::ToWorker& message = envelope.message;
    if (message.has_open_stage()) stage_ = ReadStage(envelope);
    if (message.has_run_subround()) RunSubround(envelope);
    if (message.has_record()) relay_.Deliver(std::move(*envelope.message.mutable_record()));
    if (message.has_pull() && results_) results_->Pull(message.pull());
    if (message.has_end_invocation()) EndInvocation();
  }

  // When Expire is due.
  absl::Time deadline() const { return deadline_; }

  void Expire() {
    deadline_ = absl::InfiniteFuture();
    if (!results_ || results_->running == 0) return;
    results_->is_overdue = true;
    executor_->End(invocation_);
  }

 private:
  v1::FromWorker Message() const {
    v1::FromWorker message;
    message.set_job(number_);
    return message;
  }

  std::shared_ptr<const Policy> policy() const { return guard_ ? guard_->policy() : nullptr; }

  absl::StatusOr<Holdings> Load(const v1::ToWorker::OpenJob& request, std::string_view program) {
    const WorkerOptions& options = workplace_.options;
    TRIB_ASSIGN_OR_RETURN(setup_, ReadSetup(request, program));
    if (workplace_.site) {
      guard_.emplace(*workplace_.site, request.id(), request.analyst(), request.digest());
      TRIB_RETURN_IF_ERROR(guard_->Admit(options.policy, options.catalog.names(), setup_));
    }
    JobContext& context = setup_.context;
    if (guard_ && context.check_numerics && setup_.executable->program().uses_secrets())
      return Refused("--check-numerics opens every secret, so a site refuses it");
    if (guard_ && !options.out && !options.serves_one_job &&
        RevealsToHolderOf(*setup_.executable, options.catalog))
      return Refused("a value is revealed to this party, but its worker has no --out folder");
    terms_ = TermsOf(request, context);
    if (options.out)
      context.out = options.serves_one_job ? *options.out : *options.out / request.id();
    context.requires_out = !options.serves_one_job;
    context.cores = &workplace_.cores;
    context.memory =
        policy() && policy()->max_memory < options.job_memory
            ? std::make_shared<MemoryBudget>(policy()->max_memory, "the site's max_memory")
            : std::make_shared<MemoryBudget>(options.job_memory, "the worker's --job-memory");
    context.print = [this](const std::string& line) { Print(line); };
    executor_ = std::make_unique<LocalExecutor>(setup_, options.catalog, pool_,
                                                guard_ ? guard_->record() : nullptr);
    if (!guard_) return executor_->Open();
    TRIB_ASSIGN_OR_RETURN(const std::optional<std::string> key, KeyForDigests());
    return guard_->Disclose(*executor_, key);
  }

  // A site without a state folder forgets over a restart what data a job started on, so the server
  // has to remember. A digest without a key would let the server test guesses of the rows, which
  // only a site without a policy allows anyway.
  absl::StatusOr<std::optional<std::string>> KeyForDigests() const {
    const WorkerOptions& options = workplace_.options;
    if (options.state || (options.policy && !options.server.tls)) return std::nullopt;
    TRIB_ASSIGN_OR_RETURN(const Trust trust, TrustOf(options.server.tls));
    return trust.credentials ? trust.credentials->key : "";
  }

  void Print(const std::string& line) const {
    if (policy()) return log_.Info("printed: ", line);
    v1::FromWorker message = Message();
    message.set_print(line.substr(0, kMaxPrintedBytes));
    outbox_->AwaitRoom(number_);
    outbox_->Send(std::move(message));
  }

  void EndInvocation() {
    if (!results_) return;
    std::exchange(results_, nullptr)->is_abandoned = true;
    executor_->End(invocation_);
    relay_.Clear();
    stage_ = Failed("a subround is out of place");
    deadline_ = absl::InfiniteFuture();
  }

  // Runs `read` on an envelope's payload, which must use all of it.
  absl::Status Read(Envelope<v1::ToWorker>& envelope,
                    absl::FunctionRef<void(PayloadReader&)> read) const {
    return Catch(kFailed, [&] {
      const MemoryBudget::Scope memory(setup_.context.memory);
      setup_.context.memory->CheckFits(
          static_cast<int64_t>(envelope.message.payload_bytes() & INT64_MAX));
      PayloadReader reader(std::move(envelope.payload));
      read(reader);
      reader.ExpectEnd();
    });
  }

  absl::StatusOr<SubroundRequest> ReadStage(Envelope<v1::ToWorker>& envelope) {
    const v1::ToWorker::OpenStage& request = envelope.message.open_stage();
    if (const auto id = static_cast<int64_t>(request.invocation());
        !results_ || id != invocation_) {
      EndInvocation();
      invocation_ = id;
      results_ = std::make_shared<HeldResults>(outbox_);
    }
    if (guard_) TRIB_RETURN_IF_ERROR(guard_->Reconsider(setup_));
    if (policy()) stage_limit_ = absl::Now() + policy()->max_seconds;
    const ExecutableEntry* const entry = setup_.executable->Find(request.entry_point());
    if (entry == nullptr || request.stage() >= entry->stages.size())
      return Failed("there is no such stage");
    Terms terms;
    if (const ir::Traffic& traffic = entry->source.traffic(request.stage());
        traffic.is_joint || traffic.is_masked) {
      terms = terms_;
      terms["the stage"] = absl::StrCat(request.entry_point(), " ", request.stage(), " ",
                                        request.round(), " ", request.population());
      terms["the values from the server"] = Sha256(envelope.payload);
    }
    std::vector<Value> sent;
    TRIB_RETURN_IF_ERROR(Read(envelope, [&](PayloadReader& reader) {
      for (const ir::Expr& variable : entry->stages[request.stage()].up_to_merge.server_inputs())
        sent.push_back(reader.Read(ir::Unplaced(variable.type())));
    }));
    SubroundRequest stage{
        .invocation = {invocation_, request.entry_point(), static_cast<int64_t>(request.round()),
                       static_cast<int64_t>(request.population())},
        .stage = static_cast<int>(request.stage()),
        .sent = std::make_shared<const std::vector<Value>>(std::move(sent)),
        .is_at_site = guard_ && !executor_->datasets().empty(),
        .terms = std::move(terms)};
    if (!stage.terms.empty()) {
      TRIB_ASSIGN_OR_RETURN(stage.trust, ReadTrust());
    }
    if (guard_) stage.site_rules = guard_->RulesFor(stage.invocation, stage.stage);
    return stage;
  }

  absl::StatusOr<Trust> ReadTrust() const {
    TRIB_ASSIGN_OR_RETURN(Trust trust, TrustOf(workplace_.options.server.tls));
    if (const std::shared_ptr<const Policy> rules = policy()) {
      trust.peers = rules->peers;
      trust.dealers = rules->dealers;
    }
    return trust;
  }

  absl::StatusOr<SubroundRequest> ReadSubround(Envelope<v1::ToWorker>& envelope) {
    const v1::ToWorker::RunSubround& run = envelope.message.run_subround();
    TRIB_ASSIGN_OR_RETURN(SubroundRequest request, stage_);
    if (run.places_size() != run.names_size()) return Failed("a subround's clients do not add up");
    request.slice = static_cast<int>(run.slice());
    for (int i = 0; i < run.places_size(); ++i) {
      request.clients.push_back(
          {static_cast<int64_t>(run.places(i) & INT64_MAX / 2), run.names(i),
           i < run.versions_size() ? static_cast<int64_t>(run.versions(i)) : 0});
    }
    const Executable& executable = *setup_.executable;
    const ExecutableEntry& entry = *executable.Find(request.invocation.entry);
    const ExecutableStage& stage = entry.stages[request.stage];
    const std::vector<ir::Expr>& inputs = stage.up_to_merge.client_inputs();
    TRIB_RETURN_IF_ERROR(Read(envelope, [&](PayloadReader& reader) {
      if (run.is_question()) {
        request.question =
            *reader.Read(ir::Type::Scalar(DType::kString))[0].tensor.data<std::string>();
        if (request.question.empty() || !entry.source.traffic(request.stage).is_masked)
          throw Error("malformed", "there is no such question");
        return;
      }
      for (const uint32_t input : run.supplied()) {
        if (input >= inputs.size()) throw Error("malformed", "there is no such input");
        request.supplied[static_cast<int>(input)] =
            reader.ReadEach(inputs[input].type().member(), request.clients.size());
      }
      if (stage.reads_state && !request.is_at_site)
        request.states = reader.ReadEach(*executable.client_state(), request.clients.size());
    }));
    if (guard_) TRIB_RETURN_IF_ERROR(guard_->Check(request));
    if (entry.source.traffic(request.stage).is_joint && !run.is_question())
      TRIB_RETURN_IF_ERROR(JoinStage(run, request));
    return request;
  }

  absl::Status JoinStage(const v1::ToWorker::RunSubround& run, SubroundRequest& request) {
    if (request.clients.size() != 1 || run.slice() >= run.parties())
      return Failed("a party is one client");
    TRIB_ASSIGN_OR_RETURN(request.port, relay_.Join(run.subround(), run.slice(), run.parties()));
    return absl::OkStatus();
  }

  void RunSubround(Envelope<v1::ToWorker>& envelope) {
    if (!results_) return;
    const uint64_t subround = envelope.message.run_subround().subround();
    if (envelope.message.run_subround().pulled()) results_->Pull(subround);
    absl::StatusOr<SubroundRequest> request = ReadSubround(envelope);
    if (!request.ok()) return Finish(*results_, subround, request.status());
    deadline_ = stage_limit_;
    ++results_->running;
    const Origin origin{request->invocation, request->stage, std::ssize(request->clients),
                        !request->question.empty()};
    executor_->Run(*std::move(request), [this, results = results_, subround,
                                         origin](const absl::StatusOr<SubroundResult>& result) {
      --results->running;
      // Whatever becomes of the subround, it is paid for before anything is said of it.
      const absl::Status paid = guard_ ? guard_->SaveLedger() : absl::OkStatus();
      if (results->is_abandoned) return;
      Finish(*results, subround, paid.ok() ? Pack(origin, result, *results) : paid,
             result.ok() ? result->spent : privacy::Composition());
    });
  }

  struct Origin {
    Invocation invocation;
    int stage;
    int64_t clients;
    bool is_question;
  };

  // The payload of a result, if that may leave.
  absl::StatusOr<absl::Cord> Pack(const Origin& origin,
                                  const absl::StatusOr<SubroundResult>& result,
                                  const HeldResults& results) const {
    if (results.is_overdue) {
      return guard_->Refuse(
          "max_seconds", "a stage took more than " + absl::FormatDuration(policy()->max_seconds));
    }
    if (!result.ok()) return guard_ ? guard_->Report(result.status()) : result.status();
    const Executable& executable = *setup_.executable;
    const std::vector<ir::Expr>& outputs =
        executable.Find(origin.invocation.entry)->stages[origin.stage].up_to_merge.outputs();
    absl::Cord payload;
    if (origin.is_question) {
      AppendValue(result->partial, ir::Type::Scalar(DType::kString), payload);
      return payload;
    }
    AppendValue(result->partial, outputs[0].type().member(), payload);
    for (size_t i = 0; i < result->released.size(); ++i) {
      for (const Value& value : result->released[i])
        AppendValue(value, outputs[i + 1].type().member(), payload);
    }
    for (const Value& state : result->states)
      AppendValue(state, *executable.client_state(), payload);
    const auto bytes = static_cast<int64_t>(payload.size());
    if (guard_)
      TRIB_RETURN_IF_ERROR(guard_->Release(origin.invocation, origin.stage, origin.clients, bytes));
    metrics::Count(kReleased, static_cast<double>(bytes));
    return payload;
  }

  void Finish(HeldResults& results, uint64_t subround, absl::StatusOr<absl::Cord> payload,
              const privacy::Composition& spent = {}) const {
    metrics::Count(kSubrounds, 1, {{"outcome", payload.ok() ? "done" : "failed"}});
    v1::FromWorker reply = Message();
    v1::FromWorker::SubroundDone& done = *reply.mutable_subround_done();
    done.set_subround(subround);
    if (!payload.ok()) ToProto(payload.status(), *done.mutable_failure());
    if (payload.ok()) privacy::ToProto(spent, *done.mutable_spent());
    if (setup_.context.profile) Report(*setup_.context.profile, done);
    results.Put({std::move(reply), std::move(payload).value_or(absl::Cord())});
  }

  Workplace& workplace_;
  const std::shared_ptr<Outbox<v1::FromWorker>> outbox_;
  const uint64_t number_;
  const Log log_;
  JobSetup setup_;
  std::optional<SiteGuard> guard_;
  Terms terms_;
  Relay relay_;
  // Of the open invocation. Its results are null if there is none.
  int64_t invocation_ = 0;
  std::shared_ptr<HeldResults> results_;
  absl::StatusOr<SubroundRequest> stage_;  // What the subrounds of the open stage share.
  absl::Time stage_limit_ = absl::InfiniteFuture();
  absl::Time deadline_ = absl::InfiniteFuture();
  // Its tasks use what is above, so it ends before that and after the executor has cancelled them.
  ThreadPool pool_;
  std::unique_ptr<LocalExecutor> executor_;  // Null unless the job is open.
};

WorkerJob::WorkerJob(Workplace& workplace, std::shared_ptr<Outbox<v1::FromWorker>> outbox,
                     Envelope<v1::ToWorker> opening)
    : thread_(
          [this, &workplace, outbox = std::move(outbox), opening = std::move(opening)]() mutable {
            Serve(workplace, outbox, std::move(opening));
            has_ended_ = true;
          }) {}

WorkerJob::~WorkerJob() { Close(); }

void WorkerJob::Post(Envelope<v1::ToWorker> envelope) {
  const absl::MutexLock lock(mutex_);
  envelopes_.push_back(std::move(envelope));
}

void WorkerJob::Close() {
  const absl::MutexLock lock(mutex_);
  is_closed_ = true;
}

void WorkerJob::Serve(Workplace& workplace, const std::shared_ptr<Outbox<v1::FromWorker>>& outbox,
                      Envelope<v1::ToWorker> opening) {
  Running job(workplace, outbox, opening.message);
  v1::FromWorker answer = job.Open(opening.message.open_job(), std::move(opening.payload));
  memory_limit_ = job.memory_limit();
  outbox->Send(std::move(answer));
  const auto has_news = [this] { return is_closed_ || !envelopes_.empty(); };
  while (true) {
    std::optional<Envelope<v1::ToWorker>> envelope;
    {
      const absl::MutexLock lock(mutex_);
      mutex_.AwaitWithDeadline(absl::Condition(&has_news), job.deadline());
      if (is_closed_) return;
      if (!envelopes_.empty()) {
        envelope = std::move(envelopes_.front());
        envelopes_.pop_front();
      }
    }
    envelope ? job.Handle(*std::move(envelope)) : job.Expire();
  }
}

}  // namespace tributary
