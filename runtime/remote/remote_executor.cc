#include "runtime/remote/remote_executor.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "compiler/encoding.h"
#include "runtime/remote/connection.h"
#include "secure/privacy/encoding.h"
#include "transport/messages.h"
#include "transport/payload.h"

namespace tributary {
namespace {

// A result this small travels as soon as it is ready, which saves a message.
constexpr int64_t kEagerResultBytes = 64 << 10;

// One job on one connection.
struct Route {
  v1::ToWorker Message() const {
    v1::ToWorker message;
    message.set_job(job);
    return message;
  }
  // Names the worker on a line of its own, so that a located message still starts its line.
  absl::Status Blame(const absl::Status& status) const {
    return {status.code(),
            absl::StrCat(status.message(), "\nnote: on worker ", connection->info().name)};
  }

  // From now on, passes the records for `port` to the worker. That must know the subround by then.
  void Connect(const SwitchboardPort& port, uint64_t subround) const {
    if (port.switchboard == nullptr) return;
    port.switchboard->Connect(port.member, [route = *this, subround](int from, std::string bytes) {
      v1::ToWorker message = route.Message();
      v1::Record& record = *message.mutable_record();
      record.set_subround(subround);
      record.set_member(from);
      record.set_content(std::move(bytes));
      route.connection->Send(std::move(message));
    });
  }

  std::shared_ptr<Connection> connection;
  uint64_t job;
};

// What the payload of a subround's result consists of.
struct ResultForm {
  // Nothing if only a run can tell.
  std::optional<int64_t> Bytes() const {
    std::vector<ir::Type> each = released;
    if (state) each.push_back(*state);
    const std::optional<int64_t> once = ir::StaticBytes(partial);
    const std::optional<int64_t> per_client = ir::StaticBytes(ir::Type::Struct(std::move(each)));
    int64_t bytes = 0;
    if (!once || !per_client || __builtin_mul_overflow(*per_client, clients, &bytes) ||
        __builtin_add_overflow(bytes, *once, &bytes)) {
      return std::nullopt;
    }
    return bytes;
  }

  SubroundResult Read(absl::Cord payload) const {
    PayloadReader reader(std::move(payload));
    SubroundResult result{reader.Read(partial)};
    for (const ir::Type& type : released) result.released.push_back(reader.ReadEach(type, clients));
    if (state) result.states = reader.ReadEach(*state, clients);
    reader.ExpectEnd();
    return result;
  }

  ir::Type partial;
  int64_t clients;
  std::vector<ir::Type> released;
  std::optional<ir::Type> state;
};

class RemoteSubround final : public Subround {
 public:
  RemoteSubround(Route route, uint64_t id, ResultForm form, const MemoryBudget* memory,
                 const SwitchboardPort& port)
      : route_(std::move(route)),
        id_(id),
        form_(std::move(form)),
        bytes_(form_.Bytes()),
        memory_(memory),
        expected_(route_.connection->Expect(
            route_.job, id,
            std::min(bytes_.value_or(INT64_MAX), memory != nullptr ? memory->limit() : INT64_MAX),
            port)),
        pulled_(bytes_.value_or(INT64_MAX) <= kEagerResultBytes) {}

  bool pulled() const { return pulled_; }

  void Prefetch() override {
    if (std::exchange(pulled_, true)) return;
    v1::ToWorker message = route_.Message();
    message.set_pull(id_);
    route_.connection->Send(std::move(message));
  }

  bool IsComputed() const override {
    const std::optional<absl::Status> status = expected_->reply.status();
    return status ? status->ok() : expected_->is_computed.load();
  }

  std::optional<absl::StatusOr<SubroundResult>> Take(absl::Duration limit) override {
    Prefetch();
    std::optional<absl::StatusOr<Envelope<v1::FromWorker>>> reply = expected_->reply.Take(limit);
    if (!reply) return std::nullopt;
    if (!reply->ok()) return reply->status();
    return Unpack(**std::move(reply));
  }

 private:
  absl::StatusOr<SubroundResult> Unpack(Envelope<v1::FromWorker> reply) const {
    const v1::FromWorker::SubroundDone& done = reply.message.subround_done();
    if (done.has_failure()) return route_.Blame(FromProto(done.failure()));
    const auto sent = static_cast<int64_t>(reply.message.payload_bytes() & INT64_MAX);
    if (bytes_ && sent != *bytes_)
      return Rejected(absl::StrCat("it has ", sent, " bytes, not ", *bytes_));
    try {
      if (memory_ != nullptr) memory_->CheckFits(sent);
      SubroundResult result = form_.Read(std::move(reply.payload));
      absl::StatusOr<privacy::Composition> spent = privacy::FromProto(done.spent());
      if (!spent.ok()) return Rejected(spent.status().message());
      result.spent = *std::move(spent);
      return result;
    } catch (const Error& error) {
      if (error.code() != MemoryBudget::kCode) return Rejected(error.what());
      return Failed(error.Render(), "\nnote: for the result of worker ",
                    route_.connection->info().name);
    }
  }

  absl::Status Rejected(std::string_view fault) const {
    return absl::UnavailableError(absl::StrCat("rejected the partial of worker ",
                                               route_.connection->info().name, ", which should be ",
                                               form_.partial, ": ", fault));
  }

  const Route route_;
  const uint64_t id_;
  const ResultForm form_;
  const std::optional<int64_t> bytes_;
  const MemoryBudget* const memory_;
  const std::shared_ptr<Connection::Expected> expected_;
  bool pulled_;
};

// What every executor at the other end of a connection does.
class Remote : public Executor {
 public:
  Remote(const std::shared_ptr<Connection>& connection, const JobSetup& setup)
      : route_{connection, connection->AddJob(setup.context)} {}

  ~Remote() override {
    route_.connection->RemoveJob(route_.job);
    v1::ToWorker message = route_.Message();
    message.mutable_close_job();
    route_.connection->Send(std::move(message));
  }

  bool HasAnswered() const override { return route_.connection->HasAnswered(ping_); }
  void MarkSuspect() override { ping_ = route_.connection->Ping(); }
  absl::Duration silence() const override { return route_.connection->silence(); }
  int threads() const override { return route_.connection->info().threads; }

  void End(int64_t invocation) override {
    route_.connection->StopExpecting(route_.job);
    v1::ToWorker message = route_.Message();
    message.set_end_invocation(invocation);
    route_.connection->Send(std::move(message));
  }

 protected:
  const Route& route() const { return route_; }
  uint64_t NextSubround() { return ++last_subround_; }

 private:
  const Route route_;
  uint64_t last_subround_ = 0;
  uint64_t ping_ = 0;
};

class RemoteDealer final : public Remote {
 public:
  using Remote::Remote;

  absl::StatusOr<Holdings> Open() override { return Holdings(); }

  std::unique_ptr<Subround> Start(SubroundRequest request) override {
    const uint64_t id = NextSubround();
    auto subround = std::make_unique<RemoteSubround>(
        route(), id, ResultForm{ir::Type::Struct({}), 0}, nullptr, request.port);
    v1::ToWorker message = route().Message();
    message.mutable_deal()->set_subround(id);
    message.mutable_deal()->set_parties(request.port.member);
    route().connection->Send(std::move(message));
    route().Connect(request.port, id);
    return subround;
  }
};

class RemoteExecutor final : public Remote {
 public:
  RemoteExecutor(const std::shared_ptr<Connection>& connection, const JobSetup& setup)
      : Remote(connection, setup), setup_(setup), opened_(connection->Expect(route().job, 0, 0)) {
    const Program& program = setup.executable->program();
    v1::ToWorker message = route().Message();
    v1::ToWorker::OpenJob& open = *message.mutable_open_job();
    open.set_id(setup.id);
    open.set_analyst(setup.analyst);
    open.set_digest(Digest(program));
    open.set_seed(setup.context.seed);
    open.set_fraction_bits(setup.context.fraction_bits);
    open.set_profile(setup.context.profile != nullptr);
    open.set_check_numerics(setup.context.check_numerics);
    open.mutable_datasets()->Assign(setup.datasets.begin(), setup.datasets.end());
    for (const auto& [name, value] : setup.context.parameters) {
      v1::Number& number = (*open.mutable_parameters())[name];
      IsFloating(value.dtype()) ? number.set_real(value.As<double>())
                                : number.set_integer(value.As<int64_t>());
    }
    connection->Send(std::move(message), absl::Cord(EncodeProgram(program)));
  }

  bool HasAnswered() const override { return opened_->reply.status() && Remote::HasAnswered(); }

  absl::StatusOr<Holdings> Open() override {
    TRIB_ASSIGN_OR_RETURN(const Envelope<v1::FromWorker> reply,
                          opened_->reply.Take(absl::ZeroDuration()).value_or(Failed("no answer")));
    const v1::FromWorker::JobOpened& opened = reply.message.job_opened();
    if (opened.has_failure()) {
      const absl::Status failure = route().Blame(FromProto(opened.failure()));
      return opened.uninvolved() ? absl::NotFoundError(failure.message()) : failure;
    }
    Holdings holdings;
    for (const v1::Holding& stored : opened.holdings()) {
      absl::StatusOr<Holding> holding = FromProto(stored);
      if (!holding.ok()) return route().Blame(holding.status());
      if (std::ranges::count(setup_.datasets, stored.dataset()) > 0)
        holdings[static_cast<int>(stored.dataset())] = *std::move(holding);
    }
    return holdings;
  }

  std::unique_ptr<Subround> Start(SubroundRequest request) override {
    const ExecutableEntry& entry = *setup_.executable->Find(request.invocation.entry);
    const FederatedBlock& block = entry.stages[request.stage].up_to_merge;
    const std::optional<ir::Type>& state = setup_.executable->client_state();
    OpenStage(request, block);
    const uint64_t id = NextSubround();
    auto subround = std::make_unique<RemoteSubround>(route(), id, FormOf(entry.source, request),
                                                     setup_.context.memory.get(), request.port);
    v1::ToWorker message = route().Message();
    v1::ToWorker::RunSubround& run = *message.mutable_run_subround();
    run.set_subround(id);
    if (request.port.switchboard) run.set_parties(request.port.switchboard->parties());
    run.set_slice(request.slice);
    run.set_pulled(subround->pulled());
    for (Client& client : request.clients) {
      run.add_places(client.place);
      run.add_names(std::move(client.name));
      if (state) run.add_versions(client.version);
    }
    absl::Cord payload;
    run.set_is_question(!request.question.empty());
    if (run.is_question()) {
      AppendValue({{Tensor::Scalar(std::move(request.question))}}, ir::Type::Scalar(DType::kString),
                  payload);
    }
    for (const auto& [input, values] : request.supplied) {
      run.add_supplied(input);
      for (const Value& value : values)
        AppendValue(value, block.client_inputs()[input].type().member(), payload);
    }
    for (const Value& value : request.states) AppendValue(value, *state, payload);
    route().connection->Send(std::move(message), std::move(payload));
    route().Connect(request.port, id);
    return subround;
  }

  void End(int64_t invocation) override {
    if (open_stage_.first != invocation) return;
    open_stage_ = kNoStage;
    Remote::End(invocation);
  }

 private:
  static constexpr std::pair<int64_t, int> kNoStage = {-1, -1};

  ResultForm FormOf(const ir::Entry& entry, const SubroundRequest& request) const {
    if (!request.question.empty()) return {ir::Type::Scalar(DType::kString), 0};
    const ir::Traffic& traffic = entry.traffic(request.stage);
    ResultForm form{entry.stages()[request.stage].partial.type().member(),
                    std::ssize(request.clients)};
    for (const ir::Expr& variable : traffic.released)
      form.released.push_back(variable.type().member());
    if (!traffic.stored.empty() && !request.is_at_site)
      form.state = setup_.executable->client_state();
    return form;
  }

  void OpenStage(const SubroundRequest& request, const FederatedBlock& block) {
    const std::pair stage(request.invocation.id, request.stage);
    if (std::exchange(open_stage_, stage) == stage) return;
    v1::ToWorker message = route().Message();
    v1::ToWorker::OpenStage& open = *message.mutable_open_stage();
    open.set_invocation(request.invocation.id);
    open.set_entry_point(request.invocation.entry);
    open.set_stage(request.stage);
    open.set_round(request.invocation.round);
    open.set_population(request.invocation.population);
    absl::Cord payload;
    for (size_t i = 0; i < request.sent->size(); ++i)
      AppendValue((*request.sent)[i], ir::Unplaced(block.server_inputs()[i].type()), payload);
    route().connection->Send(std::move(message), std::move(payload));
  }

  const JobSetup& setup_;
  const std::shared_ptr<Connection::Expected> opened_;
  std::pair<int64_t, int> open_stage_ = kNoStage;
};

}  // namespace

std::unique_ptr<Executor> MakeRemoteExecutor(const std::shared_ptr<Connection>& connection,
                                             const JobSetup& setup) {
  return std::make_unique<RemoteExecutor>(connection, setup);
}

std::unique_ptr<Executor> MakeRemoteDealer(const std::shared_ptr<Connection>& connection,
                                           const JobSetup& setup) {
  return std::make_unique<RemoteDealer>(connection, setup);
}

}  // namespace tributary
