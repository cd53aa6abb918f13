// Finds the speed and the acceleration of a thrown ball by gradient descent, on tensors that carry
// units. `--profile` and `--check-numerics` do what they do for `trib run`.
#include <iostream>
#include <memory>
#include <optional>
#include <set>
#include <string_view>

#include "base/error.h"
#include "examples/units/quantity.h"
#include "tensor/autograd.h"
#include "tensor/diagnostics.h"
#include "tensor/draws.h"
#include "tensor/functions.h"

namespace {

namespace tb = tributary;
using tb::Tensor;
using units::kMetre;
using units::kSecond;
using units::UnitOf;

Tensor Height(const Tensor& time, const Tensor& speed, const Tensor& gravity) {
  return speed * time - 0.5 * gravity * time * time;
}

void Show(std::string_view name, const Tensor& x) {
  std::cout << name << " = " << x.Unwrap().As<float>() << ' ' << UnitOf(x).ToString() << '\n';
}

void Train() {
  const tb::SeedGuard seed(1);
  const Tensor time = tb::Linspace(0, 2, 200) * kSecond;
  const Tensor noise = 0.02 * tb::random::Normal({200}) * kMetre;
  const Tensor height =
      Height(time, 12.0 * (kMetre / kSecond), 9.81 * (kMetre / kSecond.To(2))) + noise;

  Tensor speed = (tb::Zeros({}) * (kMetre / kSecond)).set_requires_grad();
  Tensor gravity = (tb::Zeros({}) * (kMetre / kSecond.To(2))).set_requires_grad();
  for (int step = 0; step < 600; ++step) {
    const Tensor error = Height(time, speed, gravity) - height;
    const Tensor loss = (error * error).Mean();
    loss.Backward();

    // A gradient is in units of the loss over those of its parameter, so the rate has units too.
    const tb::NoGrad no_grad;
    for (Tensor parameter : {speed, gravity}) {
      const Tensor rate = 0.35 * (UnitOf(parameter).To(2) / UnitOf(loss));
      parameter -= rate * parameter.grad();
      parameter.ClearGrad();
    }
  }
  Show("speed", speed);
  Show("gravity", gravity);

  const absl::Status mistake = tb::Catch(tb::kRefused, [&] { (void)(speed + gravity); });
  std::cout << "speed + gravity: " << mistake.message() << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  std::set<std::string_view> flags(argv + 1, argv + argc);
  const auto profile = std::make_shared<tb::Profile>();
  std::optional<tb::ModeGuard> checking;
  std::optional<tb::ModeGuard> timing;
  if (flags.erase("--check-numerics") > 0) checking.emplace(std::make_shared<tb::NumericsCheck>());
  if (flags.erase("--profile") > 0) timing.emplace(profile);
  if (!flags.empty()) {
    std::cerr << "usage: fall [--profile] [--check-numerics]\n";
    return 2;
  }
  const absl::Status status = tb::Catch(tb::kFailed, Train);
  if (!status.ok()) std::cerr << status.message() << '\n';
  if (timing) std::cerr << profile->ToString() << '\n';
  return status.ok() ? 0 : 1;
}
