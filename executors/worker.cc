#include "executors/worker.h"

#include <map>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/status_macros.h"
#include "compiler/encoding.h"
#include "executors/local_executor.h"
#include "executors/wire/link.h"
#include "executors/wire/payload.h"
#include "executors/wire/transport.h"
#include "grpcpp/grpcpp.h"
#include "proto/worker.grpc.pb.h"
#include "tensor/diagnostics.h"
#include "tensor/format.h"

namespace tributary {
namespace {

constexpr absl::Duration kRedialPause = absl::Milliseconds(200);

using SharedOutbox = std::shared_ptr<Outbox<v1::FromWorker>>;

// The results of one invocation's subrounds. Each is sent once it is both ready and pulled.
class HeldResults {
 public:
  explicit HeldResults(SharedOutbox outbox) : outbox_(std::move(outbox)) {}

  void Put(v1::FromWorker message, absl::Cord payload) {
    const absl::MutexLock lock(mutex_);
    const uint64_t subround = message.subround_done().subround();
    held_[subround].result.emplace(std::move(message), std::move(payload));
    SendIfDue(subround);
  }

  void Pull(uint64_t subround) {
    const absl::MutexLock lock(mutex_);
    held_[subround].is_pulled = true;
    SendIfDue(subround);
  }

 private:
  struct Held {
    std::optional<std::pair<v1::FromWorker, absl::Cord>> result;
    bool is_pulled = false;
  };

  void SendIfDue(uint64_t subround) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Held& held = held_[subround];
    if (!held.result || !held.is_pulled) return;
    outbox_->Send(std::move(held.result->first), std::move(held.result->second));
    held_.erase(subround);
  }

  const SharedOutbox outbox_;
  absl::Mutex mutex_;
  std::map<uint64_t, Held> held_ ABSL_GUARDED_BY(mutex_);
};

void Report(Profile& profile, v1::FromWorker::SubroundDone& done) {
  for (const Profile::Row& row : profile.TakeRows()) {
    v1::ProfileRow& sent = *done.add_profile();
    sent.set_op(row.op);
    sent.set_line(row.line);
    sent.set_calls(row.calls);
    sent.set_nanoseconds(row.time.count());
  }
}

// One job on this worker. It trusts nothing that the server says.
class WorkerJob {
 public:
  WorkerJob(uint64_t id, SharedOutbox outbox) : id_(id), outbox_(std::move(outbox)) {}

  void Open(const v1::ToWorker::OpenJob& request, absl::Cord program, const WorkerOptions& options,
            ThreadPool& pool) {
    v1::FromWorker reply;
    reply.set_job(id_);
    v1::FromWorker::JobOpened& opened = *reply.mutable_job_opened();
    if (const absl::StatusOr<Holdings> holdings = Load(request, program.Flatten(), options, pool);
        holdings.ok()) {
      Log().Info("opened job ", id_, ", program ", request.digest());
      for (const auto& [dataset, holding] : *holdings)
        ToProto(dataset, holding, *opened.add_holdings());
    } else {
      Log().Warning("refused job ", id_, ": ", holdings.status().message());
      ToProto(holdings.status(), *opened.mutable_failure());
      executor_ = nullptr;
    }
    outbox_->Send(std::move(reply));
  }

  // Throws an Error on a message that does not fit the program.
  void Handle(const v1::ToWorker& message, absl::Cord payload) {
    if (executor_ == nullptr) return;
    PayloadReader reader(std::move(payload));
    if (message.has_open_stage()) OpenStage(message.open_stage(), reader);
    if (message.has_run_subround()) RunSubround(message.run_subround(), reader);
    if (message.has_pull() && results_) results_->Pull(message.pull());
    if (message.has_end_invocation()) {
      executor_->End(static_cast<int64_t>(message.end_invocation()));
      stage_ = {};
      results_ = nullptr;
    }
    reader.ExpectEnd();
  }

 private:
  absl::StatusOr<Holdings> Load(const v1::ToWorker::OpenJob& request, std::string_view bytes,
                                const WorkerOptions& options, ThreadPool& pool) {
    TRIB_ASSIGN_OR_RETURN(Program program, DecodeProgram(bytes));
    if (Digest(program) != request.digest())
      return Refused("the program does not have the digest that came with it");
    Settings settings;
    for (const auto& [name, number] : request.parameters()) {
      settings[name] =
          number.has_real() ? FloatRepr(number.real()) : absl::StrCat(number.integer());
    }
    if (request.profile()) profile_ = std::make_shared<Profile>();
    JobSetup setup{.context = {.seed = request.seed(),
                               .profile = profile_,
                               .check_numerics = request.check_numerics()},
                   .wants_fingerprints = options.pool};
    TRIB_ASSIGN_OR_RETURN(setup.context.parameters, program.ResolveParameters(settings));
    TRIB_ASSIGN_OR_RETURN(executable_, Executable::Create(std::move(program)));
    setup.executable = executable_;
    for (const uint32_t dataset : request.datasets()) {
      if (dataset >= executable_->datasets().size())
        return Refused("the program has no dataset ", dataset);
      setup.datasets.push_back(static_cast<int>(dataset));
    }
    setup.context.print = [id = id_, outbox = outbox_](const std::string& line) {
      v1::FromWorker message;
      message.set_job(id);
      message.set_print(line);
      outbox->AwaitRoom();
      outbox->Send(std::move(message));
    };
    executor_ = std::make_unique<LocalExecutor>(std::move(setup), options.catalog, pool);
    return executor_->Open(std::atomic<bool>(false));
  }

  void OpenStage(const v1::ToWorker::OpenStage& request, PayloadReader& reader) {
    const ExecutableEntry* const entry = executable_->Find(request.entry_point());
    if (entry == nullptr || request.stage() >= entry->stages.size())
      throw Error("malformed", "there is no such stage");
    std::vector<Value> sent;
    for (const ir::Expr& variable : entry->stages[request.stage()].up_to_merge.server_inputs()) {
      sent.push_back(reader.Read(ir::Unplaced(variable.type())));
    }
    stage_ = {.invocation = {static_cast<int64_t>(request.invocation()), request.entry_point(),
                             static_cast<int64_t>(request.round()),
                             static_cast<int64_t>(request.population())},
              .stage = static_cast<int>(request.stage()),
              .sent = std::make_shared<const std::vector<Value>>(std::move(sent))};
    results_ = std::make_shared<HeldResults>(outbox_);
  }

  void RunSubround(const v1::ToWorker::RunSubround& run, PayloadReader& reader) {
    if (stage_.sent == nullptr || run.places_size() != run.names_size())
      throw Error("malformed", "a subround is out of place");
    const ExecutableEntry& entry = *executable_->Find(stage_.invocation.entry);
    const std::vector<ir::Expr>& inputs = entry.stages[stage_.stage].up_to_merge.client_inputs();
    SubroundRequest request = stage_;
    request.slice = static_cast<int>(run.slice());
    for (int i = 0; i < run.places_size(); ++i)
      request.clients.push_back(
          {static_cast<int64_t>(run.places(i) & INT64_MAX / 2), run.names(i)});
    for (const uint32_t input : run.supplied()) {
      if (input >= inputs.size()) throw Error("malformed", "there is no such input");
      request.supplied[static_cast<int>(input)] =
          reader.ReadEach(inputs[input].type().member(), request.clients.size());
    }
    if (run.pulled()) results_->Pull(run.subround());

    v1::FromWorker reply;
    reply.set_job(id_);
    reply.mutable_subround_done()->set_subround(run.subround());
    executor_->Run(std::move(request), [reply, results = results_, profile = profile_,
                                        outputs = entry.stages[stage_.stage].up_to_merge.outputs()](
                                           const absl::StatusOr<SubroundResult>& result) mutable {
      absl::Cord payload;
      if (result.ok()) {
        AppendValue(result->partial, outputs[0].type().member(), payload);
        for (size_t i = 0; i < result->released.size(); ++i) {
          for (const Value& value : result->released[i])
            AppendValue(value, outputs[i + 1].type().member(), payload);
        }
      } else {
        ToProto(result.status(), *reply.mutable_subround_done()->mutable_failure());
      }
      if (profile) Report(*profile, *reply.mutable_subround_done());
      results->Put(std::move(reply), std::move(payload));
    });
  }

  const uint64_t id_;
  const SharedOutbox outbox_;
  std::shared_ptr<const Executable> executable_;
  std::unique_ptr<LocalExecutor> executor_;  // Null unless the job is open.
  SubroundRequest stage_;                    // What the subrounds of the open stage share.
  std::shared_ptr<HeldResults> results_;
  std::shared_ptr<Profile> profile_;
};

// Serves one connection until it ends. Sets `welcomed` if the server took this worker.
grpc::Status Serve(v1::Workers::Stub& stub, const WorkerOptions& options, ThreadPool& pool,
                   bool& welcomed) {
  grpc::ClientContext context;
  context.set_wait_for_ready(true);
  const auto stream = stub.Connect(&context);
  const auto outbox = std::make_shared<Outbox<v1::FromWorker>>(
      [&stream](const v1::FromWorker& message) { return stream->Write(message); });
  v1::FromWorker first;
  v1::FromWorker::Hello& hello = *first.mutable_hello();
  hello.set_protocol_version(kProtocolVersion);
  hello.set_name(options.name);
  hello.set_pool(options.pool);
  hello.set_threads(options.threads);
  outbox->Send(std::move(first));

  std::map<uint64_t, WorkerJob> jobs;
  v1::ToWorker message;
  for (absl::Cord payload; Receive(*stream, message, payload); payload.Clear()) {
    const auto job = jobs.find(message.job());
    if (message.has_welcome()) {
      welcomed = true;
      Log().Info("connected to ", options.server, " as ", options.name);
    } else if (message.has_open_job() && job == jobs.end()) {
      jobs.try_emplace(message.job(), message.job(), outbox)
          .first->second.Open(message.open_job(), payload, options, pool);
    } else if (message.has_close_job()) {
      jobs.erase(message.job());
    } else if (job != jobs.end()) {
      const absl::Status status =
          Catch(kFailed, [&] { job->second.Handle(message, std::exchange(payload, {})); });
      if (status.ok()) continue;
      Log().Warning("dropping the connection: ", status.message());
      context.TryCancel();
    }
  }
  outbox->Close();
  return stream->Finish();
}

}  // namespace

absl::Status RunWorker(const WorkerOptions& options) {
  ThreadPool pool(options.threads);
  const auto stub = v1::Workers::NewStub(Dial(options.server));
  Log().Info("waiting for the server at ", options.server);
  for (bool was_welcomed = false;; absl::SleepFor(kRedialPause)) {
    bool welcomed = false;
    const grpc::Status status = Serve(*stub, options, pool, welcomed);
    // After a broken connection, the worker of this name may be our own earlier self.
    const bool name_is_taken =
        status.error_code() == grpc::StatusCode::ALREADY_EXISTS && !was_welcomed;
    if (name_is_taken || status.error_code() == grpc::StatusCode::INVALID_ARGUMENT ||
        status.error_code() == grpc::StatusCode::UNIMPLEMENTED) {
      return Refused(options.server, " turned away worker ", options.name, ": ",
                     status.error_message());
    }
    if (welcomed) Log().Info("lost the server at ", options.server, "; waiting for it to come back");
    was_welcomed |= welcomed;
  }
}

}  // namespace tributary
