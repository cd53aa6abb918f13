#include "site/job_runner.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "base/error.h"
#include "base/metrics.h"
#include "base/options.h"
#include "base/sha256.h"
#include "base/status_macros.h"
#include "executors/cuda/engine.h"
#include "executors/joint/delivery.h"
#include "site/approval_wait.h"
#include "site/asset_fetch.h"
#include "tensor/diagnostics.h"
#include "transport/messages.h"
#include "transport/requests.h"

namespace tributary {
namespace {

constexpr metrics::Metric kSubrounds{"subrounds_total", "Subrounds that ended here, by outcome"};
constexpr metrics::Metric kReleased{"released_bytes_total", "Bytes of results given to the server"};
constexpr size_t kMaxPrintedBytes = 1 << 20;
// The blocks that a job keeps for later requests have at most a quarter of its memory, and this.
constexpr int64_t kMaxCacheBytes = int64_t{4} << 30;

// Counts a request as running for as long as it lives. A range may reply with a failure while some
// of its subrounds go on.
class Running {
 public:
  explicit Running(std::shared_ptr<HeldResults> results) : results_(std::move(results)) {
    ++results_->running;
  }
  Running(const Running&) = delete;
  ~Running() { --results_->running; }

 private:
  const std::shared_ptr<HeldResults> results_;
};

void Report(Profile& profile, v1::FromWorker::Reply& reply) {
  for (const Profile::Row& row : profile.TakeRows()) {
    v1::ProfileRow& sent = *reply.add_profile();
    sent.set_op(row.op);
    sent.set_line(row.line);
    sent.set_calls(row.calls);
    sent.set_nanoseconds(row.time.count());
  }
}

// The same bytes would be other values if they were cut into other blocks.
std::string DigestOf(const Payload& payload) {
  absl::Cord all;
  for (const Payload::Block& block : payload.blocks) all.Append(block.elements.spec().ToString());
  all.Append("\n");
  all.Append(payload.Join());
  return Sha256(all);
}

// A server that told parties different things could shift their secrets, and learn from the result.
Terms TermsOf(const v1::ToWorker::OpenJob& request, const JobContext& context) {
  Terms terms = {{"the job", request.id()},
                 {"the program", request.digest()},
                 {Option("seed"), absl::StrCat(context.seed)},
                 {Option("fraction_bits"), absl::StrCat(context.fraction_bits)},
                 {Option("check_numerics"), absl::StrCat(context.check_numerics)}};
  for (const auto& [name, value] : context.parameters)
    terms[Option("set", name)] = value.ToString();
  return terms;
}

}  // namespace

absl::StatusOr<std::filesystem::path> Workplace::AssetFolder() {
  if (!options.assets.empty()) return options.assets;
  const absl::MutexLock lock(mutex);
  if (!temporary_assets) {
    TRIB_ASSIGN_OR_RETURN(temporary_assets, TemporaryFolder::Create());
  }
  return temporary_assets->path();
}

JobRunner::JobRunner(Workplace& workplace, std::shared_ptr<Outbox<v1::FromWorker>> outbox,
                     const v1::ToWorker& opening)
    : workplace_(workplace),
      outbox_(std::move(outbox)),
      number_(opening.job()),
      log_(Log().With("job", opening.open_job().id())),
      relay_(outbox_, number_),
      pool_(workplace.options.threads, &workplace.cores) {}

JobRunner::~JobRunner() {
  while (!calls_.empty()) End(calls_.begin()->first);
}

v1::FromWorker JobRunner::Message() const {
  v1::FromWorker message;
  message.set_job(number_);
  return message;
}

v1::FromWorker JobRunner::Open(const v1::ToWorker::OpenJob& request, absl::Cord program,
                               const Mailbox& mailbox) {
  v1::FromWorker reply = Message();
  v1::FromWorker::JobOpened& opened = *reply.mutable_job_opened();
  absl::StatusOr<Holdings> holdings = Load(request, program.Flatten(), mailbox);
  if (holdings.ok() && (setup_.datasets.empty() || HoldsDataOfJob())) {
    if (const absl::Status loaded = LoadAssets(mailbox); !loaded.ok()) holdings = loaded;
  }
  if (holdings.ok()) {
    const Program& opened_program = setup_.executable->program();
    is_quick_ = !policy() && !setup_.context.card && !opened_program.uses_secrets() &&
                !setup_.executable->has_secure_sums();
    log_.With("analyst", request.analyst()).Info("opened program ", request.digest());
    opened.set_cache_bytes(std::min(setup_.context.memory->limit() / 4, kMaxCacheBytes));
    for (const auto& [dataset, holding] : *holdings)
      ToProto(dataset, holding, *opened.add_holdings());
  } else {
    if (!guard_ && !absl::IsCancelled(holdings.status()))
      log_.Warning("refused: ", holdings.status().message());
    ToProto(holdings.status(), *opened.mutable_failure());
    opened.set_uninvolved(setup_.executable && !HoldsDataOfJob());
    executor_ = nullptr;
  }
  return reply;
}

absl::Status JobRunner::LoadAssets(const Mailbox& mailbox) const {
  const Assets& assets = setup_.executable->program().assets_of_clients();
  if (assets.empty()) return absl::OkStatus();
  const WorkerOptions& options = workplace_.options;
  TRIB_ASSIGN_OR_RETURN(const std::filesystem::path folder, workplace_.AssetFolder());
  const auto ask = [this](const std::string& sha256, int64_t offset) {
    v1::FromWorker message = Message();
    message.mutable_want_asset()->set_sha256(sha256);
    message.mutable_want_asset()->set_offset(offset);
    outbox_->Send(std::move(message));
  };
  const auto take = [&mailbox]() -> std::optional<absl::Cord> {
    const std::optional<Incoming> next = mailbox.take();
    return next ? std::optional(next->payload.rest) : std::nullopt;
  };
  absl::Status fetched =
      FetchAssets(assets, {folder, options.asset_cache}, {ask, take, mailbox.pause}, log_);
  // Open logs a failure only where there is no guard.
  if (guard_ && !fetched.ok() && !absl::IsCancelled(fetched))
    log_.Warning("refused: ", fetched.message());
  return fetched;
}

bool JobRunner::HoldsDataOfJob() const {
  return std::ranges::any_of(setup_.datasets, [this](int index) {
    return workplace_.options.catalog.Has(setup_.executable->datasets()[index].name);
  });
}

// Every worker is offered every job, so a steward is asked only about those on the site's data.
absl::Status JobRunner::Admit(const v1::ToWorker::OpenJob& request, std::string_view program,
                              const Mailbox& mailbox) {
  const WorkerOptions& options = workplace_.options;
  SiteFolder& site = *workplace_.site;
  if (options.policy && HoldsDataOfJob() && !site.is_rehearsal()) {
    const auto announce = [this] {
      v1::FromWorker message = Message();
      message.mutable_awaits_approval();
      outbox_->Send(std::move(message));
    };
    TRIB_RETURN_IF_ERROR(AwaitSteward(site, *options.policy,
                                      {request.id(), request.analyst(), request.digest()}, program,
                                      {announce, mailbox.pause}));
  }
  guard_.emplace(site, request.id(), request.analyst(), request.digest());
  // A site that rehearses has no other sites to agree on masks with.
  setup_.context.quick_secure = site.is_rehearsal();
  return guard_->Admit(options.policy, options.catalog.names(), setup_);
}

absl::StatusOr<Holdings> JobRunner::Load(const v1::ToWorker::OpenJob& request,
                                         std::string_view program, const Mailbox& mailbox) {
  const WorkerOptions& options = workplace_.options;
  TRIB_ASSIGN_OR_RETURN(setup_, ReadSetup(request, program));
  if (workplace_.site) TRIB_RETURN_IF_ERROR(Admit(request, program, mailbox));
  JobContext& context = setup_.context;
  if (guard_ && context.check_numerics && setup_.executable->program().uses_secrets())
    return Refused(Option("check_numerics"), " opens every secret, so a site refuses it");
  if (guard_ && !options.out && !options.serves_one_job &&
      RevealsToHolderOf(*setup_.executable, options.catalog))
    return Refused("a value is revealed to this party, but its worker has no ", Option("out"),
                   " folder");
  terms_ = TermsOf(request, context);
  if (options.out)
    context.out = options.serves_one_job ? *options.out : *options.out / request.id();
  context.requires_out = !options.serves_one_job;
  context.cores = &workplace_.cores;
  context.memory =
      policy() && policy()->max_memory < options.job_memory
          ? std::make_shared<MemoryBudget>(policy()->max_memory, "the site's max_memory")
          : std::make_shared<MemoryBudget>(options.job_memory,
                                           "the worker's " + Option("job_memory"));
  context.print = [this](const std::string& line) { Print(line); };
  context.card = cuda::Engine::For(options.device, context);
  executor_ = std::make_unique<LocalExecutor>(setup_, options.catalog, pool_,
                                              guard_ ? guard_->record() : nullptr);
  if (!guard_) return executor_->Open();
  TRIB_ASSIGN_OR_RETURN(const std::optional<std::string> key, KeyForDigests());
  return guard_->Disclose(*executor_, key);
}

// A site without a state folder forgets over a restart what data a job started on, so the server
// has to remember. A digest without a key would let the server test guesses of the rows, which
// only an unrestricted site allows anyway.
absl::StatusOr<std::optional<std::string>> JobRunner::KeyForDigests() const {
  const WorkerOptions& options = workplace_.options;
  if (options.state || (options.policy && !options.server.tls)) return std::nullopt;
  TRIB_ASSIGN_OR_RETURN(const Trust trust, TrustOf(options.server.tls));
  return trust.credentials ? trust.credentials->key : "";
}

void JobRunner::Print(const std::string& line) const {
  if (policy()) return log_.Info("printed: ", line);
  v1::FromWorker message = Message();
  message.set_print(line.substr(0, kMaxPrintedBytes));
  outbox_->AwaitRoom(number_);
  outbox_->Send(std::move(message));
}

void JobRunner::Handle(Incoming envelope) {
  if (executor_ == nullptr) return;
  const v1::ToWorker& message = envelope.message;
  Call* const call = OpenCall();
  if (message.has_open_stage()) {
    const auto id = static_cast<int64_t>(message.open_stage().invocation());
    if (open_ && *open_ != id) End(*open_);
    open_ = id;
    Begin(message.open_stage(), envelope, [](const StageCall&, PayloadReader&) {});
  } else if (message.has_run_range()) {
    const auto& run = message.run_range();
    Serve(call, run.request(), run.pulled(), [&] { return RunRange(*call, run, envelope); });
  } else if (message.has_fetch_piece()) {
    const auto& wanted = message.fetch_piece();
    Serve(call, wanted.request(), true, [&] { return SendPiece(*call, wanted); });
  } else if (message.has_shorten() && call != nullptr) {
    const auto found = call->ranges.find(message.shorten());
    if (const auto range = found == call->ranges.end() ? nullptr : found->second.lock())
      range->Shorten();
  } else if (message.has_run_update()) {
    ServeUpdate(envelope);
  } else if (message.has_run_party()) {
    const auto& run = message.run_party();
    Serve(call, run.request(), true, [&] { return RunParty(*call, run, envelope); });
  } else if (message.has_begin_sum()) {
    const auto& begin = message.begin_sum();
    Serve(call, begin.request(), true, [&] { return BeginSum(*call, begin, envelope); });
  } else if (message.has_continue_sum()) {
    const auto& next = message.continue_sum();
    Serve(call, next.request(), true, [&] { return ContinueSum(*call, next, envelope); });
  } else if (message.has_record()) {
    relay_.Deliver(std::move(*envelope.message.mutable_record()));
  } else if (message.has_pull() && call != nullptr) {
    call->results->Pull(message.pull());
  } else if (message.has_admit()) {
    executor_->Admit(static_cast<int64_t>(message.admit().invocation()),
                     static_cast<int64_t>(message.admit().staleness() & INT64_MAX));
  } else if (message.has_end_invocation()) {
    End(static_cast<int64_t>(message.end_invocation()));
  }
}

absl::Time JobRunner::deadline() const {
  absl::Time first = absl::InfiniteFuture();
  for (const auto& [invocation, call] : calls_) first = std::min(first, call.deadline);
  return first;
}

void JobRunner::Expire() {
  for (auto& [invocation, call] : calls_) {
    if (call.deadline > absl::Now()) continue;
    call.deadline = absl::InfiniteFuture();
    if (call.results->running == 0) continue;
    call.results->is_overdue = true;
    executor_->End(invocation);
  }
}

JobRunner::Call* JobRunner::OpenCall() { return open_ ? &calls_.at(*open_) : nullptr; }

void JobRunner::End(int64_t invocation) {
  const auto call = calls_.extract(invocation);
  if (!call) return;
  call.mapped().results->is_abandoned = true;
  call.mapped().results->DropSums();
  executor_->End(invocation);
  if (open_ != invocation) return;
  open_.reset();
  relay_.Clear();
}

JobRunner::Call& JobRunner::Begin(const v1::ToWorker::OpenStage& open, Incoming& envelope,
                                  ReadRest read_rest) {
  Call& call = calls_[static_cast<int64_t>(open.invocation())];
  if (call.results == nullptr) call.results = std::make_shared<HeldResults>(outbox_);
  if (open.stage() > call.furthest_stage) {
    call.furthest_stage = open.stage();
    call.results->DropSums();
  }
  call.ranges.clear();
  call.stage = BeginStage(open, envelope, read_rest);
  if (policy()) call.stage_limit = absl::Now() + policy()->max_seconds;
  return call;
}

absl::StatusOr<JobRunner::OpenStage> JobRunner::BeginStage(const v1::ToWorker::OpenStage& open,
                                                           Incoming& envelope, ReadRest read_rest) {
  if (guard_) TRIB_RETURN_IF_ERROR(guard_->Reconsider(setup_));
  const ExecutableEntry* const entry = setup_.executable->Find(open.entry_point());
  if (entry == nullptr || open.stage() >= entry->stages.size())
    return Failed("there is no such stage");
  OpenStage stage{.traffic = &entry->source.traffic(open.stage())};
  if (stage.traffic->is_joint || stage.traffic->is_masked) {
    Terms& terms = stage.rules.terms = terms_;
    terms["the stage"] = absl::StrCat(open.entry_point(), " ", open.stage(), " ", open.round(), " ",
                                      open.population());
    terms["the values from the server"] = DigestOf(envelope.payload);
    TRIB_ASSIGN_OR_RETURN(stage.rules.trust, ReadTrust());
  }
  TRIB_RETURN_IF_ERROR(Read(envelope, [&](PayloadReader& payload) {
    stage.call = ReadStage(open, *setup_.executable, payload);
    stage.call.is_at_site = guard_ && !executor_->datasets().empty();
    read_rest(stage.call, payload);
  }));
  if (guard_) stage.rules.site = guard_->RulesFor(stage.call.invocation, stage.call.index);
  return stage;
}

absl::StatusOr<Trust> JobRunner::ReadTrust() const {
  TRIB_ASSIGN_OR_RETURN(Trust trust, TrustOf(workplace_.options.server.tls));
  if (const std::shared_ptr<const Policy> rules = policy()) {
    trust.peers = rules->peers;
    trust.dealers = rules->dealers;
  }
  return trust;
}

// Calls `start` only if there is a call, and its stage could be opened.
void JobRunner::Serve(Call* call, uint64_t request, bool is_pulled,
                      absl::FunctionRef<absl::Status()> start) {
  if (call == nullptr) return;
  if (is_pulled) call->results->Pull(request);
  if (const absl::Status status = call->stage.ok() ? start() : call->stage.status(); !status.ok())
    Finish(*call->results, request, status);
}

void JobRunner::ServeUpdate(Incoming& envelope) {
  const v1::ToWorker::RunUpdate& run = envelope.message.run_update();
  SubroundRequest subround;
  Call& call = Begin(run.stage(), envelope, [&](const StageCall& stage, PayloadReader& payload) {
    subround = ReadSubround(run.subround(), stage, *setup_.executable, payload);
  });
  Serve(&call, run.request(), true,
        [&] { return RunUpdate(call, run.request(), std::move(subround)); });
}

// Each subround is checked as if it came alone. What leaves is then a function of results that
// could each have left.
absl::Status JobRunner::RunRange(Call& call, const v1::ToWorker::RunRange& run,
                                 Incoming& envelope) {
  const OpenStage& stage = *call.stage;
  if (stage.traffic->is_joint) return Failed("a joint stage runs only among parties");
  RangeRequest range{.slices = static_cast<int>(run.slices() & INT32_MAX)};
  TRIB_RETURN_IF_ERROR(Read(envelope, [&](PayloadReader& payload) {
    for (const v1::ToWorker::Subround& each : run.subrounds())
      range.subrounds.push_back(ReadSubround(each, stage.call, *setup_.executable, payload));
  }));
  const ExecutableEntry& entry = *setup_.executable->Find(stage.call.invocation.entry);
  const auto has_gap = [](const auto& left, const auto& right) {
    return left.slice + 1 != right.slice;
  };
  if (range.subrounds.empty() ||
      (range.subrounds.size() > 1 && !entry.stages[stage.call.index].merges_anywhere) ||
      std::ranges::adjacent_find(range.subrounds, has_gap) != range.subrounds.end()) {
    return Failed("these subrounds cannot be merged here");
  }
  for (SubroundRequest& subround : range.subrounds) TRIB_RETURN_IF_ERROR(Check(subround));
  const auto progress = [outbox = outbox_, job = number_,
                         request = run.request()](AnyFuture::Progress made) {
    v1::FromWorker message;
    message.set_job(job);
    message.mutable_progress()->set_request(request);
    message.mutable_progress()->set_finished(made.finished);
    message.mutable_progress()->set_given_up(made.given_up);
    outbox->Send(std::move(message));
  };
  LocalExecutor::Done<RangeResult> reply = ReplyWithRange(
      call, run.request(), {range.subrounds, *setup_.executable, range.slices, run.holds_sums()});
  call.ranges[run.request()] =
      executor_->Run(std::move(range), stage.rules, {progress, std::move(reply)});
  return absl::OkStatus();
}

// The site has audited and counted the sums once, with the rest of their range's result.
absl::Status JobRunner::SendPiece(Call& call, const v1::ToWorker::FetchPiece& wanted) const {
  std::optional<HeldResults::Piece> piece = call.results->CutPiece(wanted);
  if (!piece) return Failed("there is no such piece");
  if (guard_) {
    TRIB_RETURN_IF_ERROR(piece->is_repeated ? guard_->CountReleased(piece->payload.size())
                                            : guard_->CheckApproval());
  }
  Outgoing packed{Message(), std::move(piece->payload)};
  packed.message.mutable_reply()->set_request(wanted.request());
  packed.message.mutable_reply()->mutable_piece_sent();
  call.results->Put(std::move(packed));
  return absl::OkStatus();
}

absl::Status JobRunner::RunUpdate(Call& call, uint64_t request, SubroundRequest subround) {
  const OpenStage& stage = *call.stage;
  if (stage.traffic->is_joint || stage.traffic->is_masked)
    return Failed("an update can have neither secrets nor secure sums");
  TRIB_RETURN_IF_ERROR(Check(subround));
  if (subround.clients.size() != 1) return Failed("an update is of one client");
  LocalExecutor::Done<SubroundResult> reply = ReplyWithResult(call, request, subround);
  v1::FromWorker ready = Message();
  ready.set_computed(request);
  const auto ask = [outbox = outbox_, ready] { outbox->Send(ready); };
  executor_->Run(UpdateRequest{std::move(subround)}, stage.rules, ask, std::move(reply));
  return absl::OkStatus();
}

absl::Status JobRunner::RunParty(Call& call, const v1::ToWorker::RunParty& run,
                                 Incoming& envelope) {
  const OpenStage& stage = *call.stage;
  if (!stage.traffic->is_joint) return Failed("only a joint stage has parties");
  const uint32_t number = run.subround().slice();
  PartyRequest party;
  TRIB_RETURN_IF_ERROR(Read(envelope, [&](PayloadReader& payload) {
    party.subround = ReadSubround(run.subround(), stage.call, *setup_.executable, payload);
  }));
  TRIB_RETURN_IF_ERROR(Check(party.subround));
  if (party.subround.clients.size() != 1 || number >= run.parties())
    return Failed("a party is one client");
  TRIB_ASSIGN_OR_RETURN(party.port, relay_.Join(run.request(), number, run.parties()));
  LocalExecutor::Done<SubroundResult> reply = ReplyWithResult(call, run.request(), party.subround);
  executor_->Run(std::move(party), stage.rules, std::move(reply));
  return absl::OkStatus();
}

absl::Status JobRunner::BeginSum(Call& call, const v1::ToWorker::BeginSum& begin,
                                 Incoming& envelope) {
  const OpenStage& stage = *call.stage;
  BeginSumRequest sum{stage.call};
  TRIB_ASSIGN_OR_RETURN(sum.clients, Catch(kFailed, [&] { return ReadClients(begin.clients()); }));
  TRIB_ASSIGN_OR_RETURN(sum.question, ReadQuestion(stage, envelope));
  if (guard_) TRIB_RETURN_IF_ERROR(guard_->CheckClients(sum.stage, sum.clients));
  executor_->Run(std::move(sum), stage.rules, ReplyWithAnswer(call, begin.request()));
  return absl::OkStatus();
}

absl::Status JobRunner::ContinueSum(Call& call, const v1::ToWorker::ContinueSum& next,
                                    Incoming& envelope) {
  ContinueSumRequest sum{call.stage->call};
  TRIB_ASSIGN_OR_RETURN(sum.question, ReadQuestion(*call.stage, envelope));
  executor_->Run(std::move(sum), ReplyWithAnswer(call, next.request()));
  return absl::OkStatus();
}

// Runs `read` on an envelope's payload, which must use all of it.
absl::Status JobRunner::Read(Incoming& envelope,
                             absl::FunctionRef<void(PayloadReader&)> read) const {
  return Catch(kFailed, [&] {
    const MemoryBudget::Scope memory(setup_.context.memory);
    PayloadReader reader(std::move(envelope.payload));
    read(reader);
    reader.ExpectEnd();
  });
}

absl::Status JobRunner::Check(SubroundRequest& subround) const {
  return guard_ ? guard_->Check(subround) : absl::OkStatus();
}

absl::StatusOr<std::string> JobRunner::ReadQuestion(const OpenStage& stage,
                                                    Incoming& envelope) const {
  std::string question;
  TRIB_RETURN_IF_ERROR(Read(envelope, [&](PayloadReader& payload) {
    if (!stage.traffic->is_masked) throw Error("malformed", "there is no such question");
    question = ReadSumMessage(payload);
  }));
  return question;
}

// Counts `request` as running. `pack` makes the message of a reply that has succeeded.
template <typename Reply, typename Pack>
LocalExecutor::Done<Reply> JobRunner::ReplyWith(Call& call, uint64_t request, Pack pack) {
  call.deadline = call.stage_limit;
  return [this, results = call.results, running = std::make_shared<Running>(call.results), request,
          pack = std::move(pack)](const absl::StatusOr<Reply>& reply) {
    // Whatever becomes of the request, it is paid for before anything is said of it.
    absl::Status status = guard_ ? guard_->SaveLedger() : absl::OkStatus();
    if (results->is_abandoned) return;
    if (status.ok()) status = CheckOutcome(reply.status(), *results);
    Finish(*results, request, status.ok() ? pack(*reply) : absl::StatusOr<Outgoing>(status));
  };
}

LocalExecutor::Done<RangeResult> JobRunner::ReplyWithRange(Call& call, uint64_t request,
                                                           ResultLayout layout) {
  auto pack = [this, request, results = call.results, invocation = call.stage->call.invocation,
               stage = call.stage->call.index,
               layout = std::move(layout)](const RangeResult& range) -> absl::StatusOr<Outgoing> {
    Outgoing packed{Message()};
    auto& done = *packed.message.mutable_reply()->mutable_subrounds_done();
    const LargeSums* const held = layout.held_sums();
    std::vector<Value> partials;
    int first = 0;
    for (const SubroundResult& part : range.parts) {
      const int64_t before = packed.payload.size();
      layout.Write(part, done, packed.payload);
      const int64_t bytes = packed.payload.size() - before + (held != nullptr ? held->bytes() : 0);
      const int64_t clients = layout.CountClients(first, part.subrounds);
      if (guard_) TRIB_RETURN_IF_ERROR(guard_->Release(invocation, stage, clients, bytes, part));
      metrics::Count(kReleased, static_cast<double>(bytes));
      first += part.subrounds;
      if (held != nullptr) partials.push_back(part.partial);
    }
    // Finish counts the request as one.
    if (first > 1) metrics::Count(kSubrounds, first - 1, {{"outcome", "done"}});
    if (held != nullptr) results->KeepSums(request, *held, std::move(partials));
    return packed;
  };
  return ReplyWith<RangeResult>(call, request, std::move(pack));
}

LocalExecutor::Done<SubroundResult> JobRunner::ReplyWithResult(Call& call, uint64_t request,
                                                               const SubroundRequest& subround) {
  return [reply = ReplyWithRange(call, request, {{&subround, 1}, *setup_.executable})](
             absl::StatusOr<SubroundResult> result) {
    if (!result.ok()) return reply(result.status());
    RangeResult range;
    range.parts.push_back(*std::move(result));
    reply(std::move(range));
  };
}

LocalExecutor::Done<SumReply> JobRunner::ReplyWithAnswer(Call& call, uint64_t request) {
  return ReplyWith<SumReply>(call, request,
                             [this](const SumReply& reply) -> absl::StatusOr<Outgoing> {
                               Outgoing packed{Message(), WriteSumMessage(reply.answer)};
                               packed.message.mutable_reply()->mutable_sum_answered();
                               return packed;
                             });
}

// Returns what the server may be told of how a request has ended.
absl::Status JobRunner::CheckOutcome(const absl::Status& outcome,
                                     const HeldResults& results) const {
  if (results.is_overdue) {
    return guard_->Refuse("max_seconds",
                          "a stage took more than " + absl::FormatDuration(policy()->max_seconds));
  }
  return guard_ && !outcome.ok() ? guard_->Report(outcome) : outcome;
}

void JobRunner::Finish(HeldResults& results, uint64_t request,
                       absl::StatusOr<Outgoing> packed) const {
  const absl::Status status = packed.status();
  metrics::Count(kSubrounds, 1, {{"outcome", status.ok() ? "done" : "failed"}});
  Outgoing envelope = status.ok() ? *std::move(packed) : Outgoing{Message()};
  v1::FromWorker::Reply& reply = *envelope.message.mutable_reply();
  reply.set_request(request);
  if (!status.ok()) ToProto(status, *reply.mutable_failure());
  if (setup_.context.profile) Report(*setup_.context.profile, reply);
  results.Put(std::move(envelope));
}

}  // namespace tributary
