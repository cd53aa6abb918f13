// Our side of tensors.py. It takes the width and then the length of each row, and prints the median
// seconds of each workload.
#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/error.h"
#include "tensor/functions.h"

namespace tributary {
namespace {

constexpr int kSamples = 15;

void Time(const std::string& name, int calls, const std::function<Tensor()>& work) {
  std::vector<double> seconds;
  for (int sample = 0; sample <= kSamples; ++sample) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) work();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (sample > 0) seconds.push_back(elapsed.count() / calls);
  }
  std::ranges::sort(seconds);
  std::cout << name << ' ' << seconds[kSamples / 2] << '\n';
}

using Layer = std::function<Tensor(const Tensor&)>;

// Returns what the three give in turn.
Tensor TimeLayers(const std::string& layout, const Tensor& x, const Layer& linear,
                  const Layer& softmax, const Layer& mean) {
  Time(layout + ".linear", 1, [&] { return linear(x); });
  Time(layout + ".softmax", 1, [&] { return softmax(x); });
  Time(layout + ".mean", 1, [&] { return mean(x); });
  const auto all = [&] { return mean(softmax(linear(x))); };
  Time(layout + ".all", 1, all);
  return all();
}

void Run(int64_t width, const std::vector<int64_t>& sizes) {
  const Tensor a = random::Normal({16});
  const Tensor b = random::Normal({16});
  Time("add", 200'000, [&] { return a + b; });

  const Tensor lengths = Tensor::Of<int64_t>({std::ssize(sizes)}, sizes);
  const Tensor rows = ragged::FromLengths(random::Normal({Sum(lengths), width}), lengths);
  const Tensor weight = random::Normal({width, width}) / width;
  const Tensor bias = random::Normal({width});
  const Layer linear = [&](const Tensor& x) { return nn::Linear(x, weight, bias); };
  const Tensor from_rows = TimeLayers(
      "ragged", rows, linear, [](const Tensor& x) { return x.Softmax(1); },
      [](const Tensor& x) { return x.Mean(1); });

  // Padding and masks are made once, outside the timing.
  const Tensor mask = ExpandDims(ragged::Mask(rows), -1);
  const Tensor shares = mask.AsType(DType::kFloat32);
  const Tensor counts = shares.Sum(1);
  const Tensor from_padded = TimeLayers(
      "padded", ragged::ToPadded(rows), linear,
      [&](const Tensor& x) {
        return Where(mask, x, -std::numeric_limits<double>::infinity()).Softmax(1);
      },
      [&](const Tensor& x) { return (x * shares).Sum(1) / counts; });
  Ensure(AllClose(from_rows, from_padded, 1e-4), "the two layouts give different results");
}

}  // namespace
}  // namespace tributary

int main(int argc, char** argv) {
  std::vector<int64_t> numbers(argc - 1);
  bool are_numbers = argc > 2;
  for (int i = 1; i < argc; ++i) are_numbers &= absl::SimpleAtoi(argv[i], &numbers[i - 1]);
  if (!are_numbers) {
    std::cerr << "usage: tensors WIDTH LENGTH...\n";
    return 2;
  }
  const absl::Status status = tributary::Catch(tributary::kFailed, [&] {
    tributary::Run(numbers[0], {numbers.begin() + 1, numbers.end()});
  });
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
