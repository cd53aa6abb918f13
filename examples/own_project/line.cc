// Fits a line through three points by gradient descent, and prints its slope and intercept.
#include <iostream>

#include "base/error.h"
#include "tensor/autograd.h"
#include "tensor/functions.h"

namespace {

namespace tb = tributary;
using tb::Tensor;

void Fit() {
  const Tensor x = Tensor::Of<float>({3}, {-1, 0, 1});
  const Tensor y = 2 * x + 1;
  Tensor w = tb::Zeros({2}).set_requires_grad();
  for (int step = 0; step < 100; ++step) {
    const Tensor gradient = tb::Grad(tb::nn::MseLoss(w[0] * x + w[1], y), {w})[0];
    const tb::NoGrad no_grad;
    w -= 0.5 * gradient;
  }
  std::cout << w.ToString() << '\n';
}

}  // namespace

int main() {
  const absl::Status status = tb::Catch(tb::kFailed, Fit);
  std::cerr << status.message();
  return status.ok() ? 0 : 1;
}
