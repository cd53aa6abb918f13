#include "tests/executors/cuda/on_card.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <stdexcept>

#include "executors/cuda/self_check.h"
#include "gtest/gtest.h"

namespace tributary {
namespace {

// A result that has all but cancelled, such as the gradient of the sum of a softmax, keeps the
// rounding errors of the values near 1 that it came from.
bool DifferByRounding(const Tensor& a, const Tensor& b) {
  return a.dtype() == DType::kFloat64 && b.dtype() == a.dtype() && a.dims() == b.dims() &&
         std::ranges::equal(a.values<double>(), b.values<double>(),
                            [](double x, double y) { return std::abs(x - y) < 1e-13; });
}

}  // namespace

Device TheDouble(int lanes) {
  const absl::StatusOr<Device> device = Device::Open({"cuda", lanes});
  if (!device.ok()) throw std::runtime_error(std::string(device.status().message()));
  return *device;
}

void ExpectWhatTheCpuGives(const LocalFunction& function, const std::vector<Tensors>& clients,
                           double tolerance) {
  const std::vector<Tensors> results = cuda::CallSideBySide(TheDouble(), function, clients);
  const JobContext job;
  const std::atomic<bool> cancelled = false;
  for (size_t client = 0; client < clients.size(); ++client) {
    const Value expected = function.Call(ToValue(clients[client]), {job, {}, cancelled});
    for (size_t i = 0; i < expected.size(); ++i) {
      if (tolerance > 0 && DifferByRounding(results[client][i], expected[i].tensor)) continue;
      const absl::Status same = cuda::Compare(results[client][i], expected[i].tensor, tolerance);
      EXPECT_TRUE(same.ok()) << "client " << client << ", result " << i << ": " << same.message();
    }
  }
}

}  // namespace tributary
