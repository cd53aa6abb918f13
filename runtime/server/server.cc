#include "runtime/server/server.h"

#include <chrono>
#include <functional>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/impl/service_type.h"
#include "runtime/remote/registry.h"
#include "runtime/server/job_queue.h"
#include "runtime/server/job_service.h"
#include "transport/address.h"
#include "transport/gate.h"
#include "transport/listener.h"

namespace tributary {

struct Server::State {
  explicit State(std::unique_ptr<Gate> opened) : gate(std::move(opened)), workers(*gate) {}

  std::unique_ptr<JobQueue> jobs;  // It outlives the gate, whose thread tells it of revocations.
  const std::unique_ptr<Gate> gate;
  WorkerRegistry workers;
  std::unique_ptr<grpc::Service> job_service;
  Listener listener;
};

Server::Server(std::unique_ptr<State> state) : state_(std::move(state)) {}

// Jobs stop first, or they would take the loss of their workers for a failure.
Server::~Server() {
  Drain(absl::ZeroDuration());
  state_->workers.HangUp("the server is stopping");
  state_->listener.server->Shutdown(std::chrono::system_clock::now());
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Options& options) {
  TRIB_ASSIGN_OR_RETURN(const std::string address, ParseAddress(options.address));
  TRIB_ASSIGN_OR_RETURN(std::unique_ptr<Gate> gate, Gate::Open(options.tls));
  auto state = std::make_unique<State>(std::move(gate));
  std::vector<grpc::Service*> services = {state->workers.service()};
  if (options.state) {
    TRIB_ASSIGN_OR_RETURN(state->jobs, JobQueue::Open(*options.state, options.limits));
    TRIB_RETURN_IF_ERROR(state->gate->ShareRevocations(
        state->jobs->revoked(), std::bind_front(&JobQueue::Revoke, state->jobs.get())));
    state->job_service = MakeJobService(*state->gate, *state->jobs, state->workers);
    services.push_back(state->job_service.get());
  }
  TRIB_ASSIGN_OR_RETURN(state->listener, Listen(address, state->gate->credentials(), services));
  if (state->jobs) state->jobs->Start(state->workers);
  return std::unique_ptr<Server>(new Server(std::move(state)));
}

const std::string& Server::address() const { return state_->listener.address; }

const WorkerRegistry& Server::workers() const { return state_->workers; }

void Server::Drain(absl::Duration patience) {
  state_->listener.server->GetHealthCheckService()->SetServingStatus(false);
  if (state_->jobs) state_->jobs->Stop(patience);
}

}  // namespace tributary
