#include "executors/cuda/side_by_side.h"

#include <atomic>
#include <optional>
#include <utility>

#include "base/error.h"
#include "compiler/ir/blocks.h"
#include "compiler/ir/builder.h"
#include "executors/cuda/engine.h"

namespace tributary::cuda {

ir::Expr TraceCode(const std::vector<TensorSpec>& specs, const TensorCode& code) {
  std::vector<ir::Type> types;
  types.reserve(specs.size());
  for (const TensorSpec& spec : specs) types.push_back(ir::Type::Tensor(spec));
  return ir::Builder().Function(ir::Builder::ScopeKind::kLocal, ir::Type::Struct(types),
                                [&](const ir::Expr& parameter) {
                                  Tensors inputs;
                                  for (const ir::Expr& leaf : ir::Leaves(parameter))
                                    inputs.push_back(ir::ToTensor(leaf));
                                  std::vector<ir::Expr> outputs;
                                  for (const Tensor& output : code(inputs))
                                    outputs.push_back(ir::ToExpr(output));
                                  return ir::MakeStruct(outputs);
                                });
}

std::vector<Tensors> CallSideBySide(const Device& device, const LocalFunction& function,
                                    const std::vector<Tensors>& clients, JobContext job) {
  job.card = Engine::For(device, job);
  const Invocation invocation;
  const std::atomic<bool> cancelled = false;
  const Context context{job, invocation, cancelled};
  std::vector<Tensors> results(clients.size());
  std::optional<Error> failure;
  const auto work = [&](int64_t client, absl::FunctionRef<bool()> /*await_turn*/) {
    Value leaves = function.Call(ToValue(clients[client]), context);
    job.card->ToHost(leaves);
    results[client] = ToTensors(leaves);
  };
  std::vector<ThreadPool::Task> subround;
  subround.emplace_back([&] {
    try {
      job.card->ForEachClient(std::ssize(clients), work, [&](int64_t) { job.card->Check(); });
    } catch (const Error& error) {
      failure = error;
    }
  });
  {
    ThreadPool thread(1);
    job.card->Start(std::move(subround), thread);
  }
  if (failure) throw Error(*std::move(failure));
  return results;
}

}  // namespace tributary::cuda
