// Traces federated linear regression, written in C++, and runs it on a server whose workers each
// have a dataset `points` with the columns x and y:
//
//   regression ADDRESS [ROUNDS [TLS_DIR]]
//
// It prints the stages of the program, and then a line of JSON for each round.
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "compiler/explain.h"
#include "compiler/trace.h"
#include "runtime/job_client.h"
#include "tensor/autograd.h"
#include "tensor/functions.h"

namespace {

namespace tb = tributary;
using tb::Fields;
using tb::Tensor;
using Placed = tb::Tracer::Placed;

constexpr auto kServer = tb::ir::Placement::kServer;
constexpr auto kClients = tb::ir::Placement::kClients;

// Ordinary eager code, which also runs by itself on real tensors.
Fields Gradients(const Fields& model, const Fields& points) {
  const Tensor slope = model.at("slope").Detach().set_requires_grad();
  const Tensor intercept = model.at("intercept").Detach().set_requires_grad();
  const Tensor loss = tb::nn::MseLoss(slope * points.at("x") + intercept, points.at("y"));
  loss.Backward();
  return {{"slope", slope.grad()}, {"intercept", intercept.grad()}, {"loss", loss}};
}

Fields Descend(const Fields& model, const Fields& gradients) {
  Fields next;
  for (const auto& [name, value] : model) next[name] = value - 0.3 * gradients.at(name);
  return next;
}

Fields Report(const Fields& model, const Fields& gradients) {
  Fields report = model;
  report["loss"] = gradients.at("loss");
  return report;
}

std::vector<Placed> Initialize(tb::Tracer& tracer) {
  const auto zeros = [] { return Fields{{"slope", tb::Zeros({})}, {"intercept", tb::Zeros({})}}; };
  return {tracer.Eval(zeros, kServer)};
}

std::vector<Placed> Step(tb::Tracer& tracer) {
  const tb::TensorSpec number{tb::DType::kFloat32};
  const tb::TensorSpec column{tb::DType::kFloat32, {tb::kUnknown}};
  const Placed model =
      tracer.Parameter("state", kServer, {{"slope", number}, {"intercept", number}});
  const Placed points = tracer.Parameter("points", kClients, {{"x", column}, {"y", column}});

  const auto count = [](const Fields& own) { return Fields{{"rows", tb::Dim(own.at("x"), 0)}}; };
  const Placed local = tracer.Map(Gradients, tracer.Broadcast(model), points);
  const Placed mean = tracer.Mean(local, tracer.Map(count, points));
  return {tracer.Map(Descend, model, mean), tracer.Map(Report, model, mean)};
}

absl::Status Submit(const tb::Destination& server, int64_t rounds) {
  TRIB_ASSIGN_OR_RETURN(tb::Program program,
                        tb::Tracer::Trace({{"initialize", Initialize}, {"step", Step}}));
  std::cerr << tb::Explain(program);
  tb::JobSpec job{.options = {.rounds = rounds}};
  TRIB_ASSIGN_OR_RETURN(job.executable, tb::Executable::Create(std::move(program)));
  const auto log = [](const std::string& line) { std::cerr << line << '\n'; };
  const auto show = [](const std::string& line) {
    std::cout << line << '\n';
    return absl::OkStatus();
  };
  return tb::JobClient(server, log).Run(job, {.result = show, .print = log, .notice = log});
}

}  // namespace

int main(int argc, char** argv) {
  int64_t rounds = 100;
  if (argc < 2 || argc > 4 || (argc > 2 && !absl::SimpleAtoi(argv[2], &rounds))) {
    std::cerr << "usage: regression ADDRESS [ROUNDS [TLS_DIR]]\n";
    return 2;
  }
  tb::Destination server{argv[1]};
  if (argc == 4) server.tls = argv[3];
  const absl::Status status = Submit(server, rounds);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
