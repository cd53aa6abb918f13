#include "executors/cuda/self_check.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "base/error.h"
#include "base/random.h"
#include "base/status_macros.h"
#include "tensor/core_functions.h"

namespace tributary::cuda {
namespace {

// One after another, the second client records a graph and the third replays it.
constexpr int kClients = 3;

Tensor RandomInput(const TensorSpec& spec, RandomStream& stream) {
  std::vector<double> values(spec.size());
  for (double& value : values)
    value = IsFloating(spec.dtype) ? stream.Normal() : static_cast<double>(stream.Below(10));
  return AsType(Tensor::Of(spec.dims, values), spec.dtype);
}

// A faulty card may leave any byte in a bool, so those are read as bytes.
Tensor Widen(const Tensor& x) {
  if (x.dtype() != DType::kBool) return AsType(x, DType::kFloat64);
  return Widen(Tensor::FromMemory(DType::kUint8, x.dims(), x.bytes().data(), nullptr));
}

}  // namespace

absl::Status Compare(const Tensor& got, const Tensor& expected, double tolerance) {
  if (got.dtype() != expected.dtype() || got.dims() != expected.dims())
    return Failed("the card gave ", got.spec(), " where the CPU gives ", expected.spec());
  if (Identical(got.View(expected.spec()), expected)) return absl::OkStatus();
  if (got.dtype() == DType::kString) return Failed("the texts differ");
  const Tensor wide_got = Widen(got), wide = Widen(expected);
  const std::span<const double> a = wide_got.values<double>(), b = wide.values<double>();
  double largest = 0;
  for (const double x : b) largest = std::max(largest, std::isfinite(x) ? std::abs(x) : 0);
  const double allowed = IsFloating(got.dtype()) ? tolerance * largest : 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const bool is_same =
        a[i] == b[i] && (tolerance > 0 || std::signbit(a[i]) == std::signbit(b[i]));
    if (is_same || (std::isnan(a[i]) && std::isnan(b[i])) || std::abs(a[i] - b[i]) < allowed)
      continue;
    return Failed("element ", i, " of ", got.spec(), " is ", absl::HighPrecision(a[i]),
                  " on the card, and ", absl::HighPrecision(b[i]), " on the CPU");
  }
  return IsFloating(got.dtype()) ? absl::OkStatus() : Failed("large integers differ");
}

absl::Status KernelCheck::Run(Card& card) const {
  absl::Status verdict;
  const absl::Status ran = Catch(kFailed, [&] {
    const LocalFunction function(TraceCode(inputs, code));
    RandomStream stream(1);
    std::vector<Tensors> clients(kClients);
    for (Tensors& arguments : clients) {
      for (const TensorSpec& spec : inputs) arguments.push_back(RandomInput(spec, stream));
    }
    const std::vector<Tensors> together = CallSideBySide({&card, kClients}, function, clients);
    const std::vector<Tensors> alone = CallSideBySide({&card, 1}, function, clients);
    const JobContext job;
    const Invocation invocation;
    const std::atomic<bool> cancelled = false;
    for (int client = 0; client < kClients; ++client) {
      const Value expected = function.Call(ToValue(clients[client]), {job, invocation, cancelled});
      for (size_t i = 0; i < expected.size(); ++i) {
        verdict.Update(Annotate(Compare(together[client][i], expected[i].tensor, tolerance),
                                absl::StrCat("result ", i)));
        if (!Identical(together[client][i], alone[client][i]))
          verdict.Update(Failed("result ", i, ": its bits depend on the lanes"));
      }
    }
  });
  return ran.ok() ? verdict : ran;
}

}  // namespace tributary::cuda
