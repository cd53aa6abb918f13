// Fits a line to rows that are in this process's memory, with federated averaging over 20 simulated
// clients. It prints the loss of each round, and then the line.
#include <cstdint>
#include <iostream>
#include <memory>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "compiler/compile.h"
#include "runtime/session.h"

namespace {

namespace tb = tributary;

constexpr const char* kProgram = R"(
from typing import NamedTuple

import tributary as tb
from tributary import float32, nn


class Points(NamedTuple):
    x: float32[None]
    y: float32[None]


def loss(w, batch):
    return nn.mse_loss(w["slope"] * batch.x + w["intercept"], batch.y)


initialize, step, _ = tb.learning.fedavg(
    {"slope": tb.zeros(()), "intercept": tb.zeros(())},
    loss,
    data=Points,
    batch_size=10,
    client_optimizer=tb.optim.sgd(0.3),
)
)";

// The tensor shares the vector's memory, so the vector must outlive it.
tb::Tensor Column(const std::vector<float>& values) {
  return tb::Tensor::FromMemory(tb::DType::kFloat32, {std::ssize(values)}, values.data(), nullptr);
}

absl::Status Train(const std::vector<float>& x, const std::vector<float>& y) {
  tb::Catalog data;
  TRIB_RETURN_IF_ERROR(data.AddRows("train", {{"x", Column(x)}, {"y", Column(y)}}, "iid:20"));

  TRIB_ASSIGN_OR_RETURN(tb::Program program, tb::Compile(kProgram, "line.py"));
  tb::JobSpec job{.options = {.rounds = 20, .cohort = 5}};
  TRIB_ASSIGN_OR_RETURN(job.executable, tb::Executable::Create(std::move(program)));

  TRIB_ASSIGN_OR_RETURN(const std::unique_ptr<tb::Session> session,
                        tb::Session::Simulate(job, data));
  while (!session->is_done()) {
    TRIB_ASSIGN_OR_RETURN(const tb::RoundResult result, session->Step());
    const auto loss = result.step->value["loss"].tensor().As<float>();
    std::cout << "round " << result.round << ": " << result.clients << " clients, loss " << loss
              << '\n';
  }
  const tb::TypedValue weights = session->state()["weights"];
  std::cout << "slope = " << weights["slope"].tensor().As<float>()
            << "\nintercept = " << weights["intercept"].tensor().As<float>() << '\n';
  return absl::OkStatus();
}

}  // namespace

int main() {
  std::vector<float> x;
  std::vector<float> y;
  for (int i = -500; i < 500; ++i) {
    x.push_back(static_cast<float>(i) / 500);
    y.push_back(3 * x.back() - 1);
  }
  const absl::Status status = Train(x, y);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
