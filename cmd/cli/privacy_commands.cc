#include <cmath>
#include <memory>
#include <optional>
#include <string>

#include "CLI/CLI.hpp"
#include "base/error.h"
#include "cmd/cli/commands.h"
#include "cmd/cli/console.h"
#include "executors/json.h"
#include "secure/privacy/accountant.h"

namespace tributary {
namespace {

constexpr int64_t kMaxSteps = 1'000'000'000;

struct Flags {
  std::optional<double> noise;
  std::optional<double> epsilon;
  double rate = 1;
  int64_t steps = 1;
  double delta = privacy::kDefaultDelta;
  std::string method = "rdp";
};

absl::Status Check(const Flags& flags) {
  if (flags.noise.has_value() == flags.epsilon.has_value())
    return Refused("give --noise to find its epsilon, or --epsilon to find the noise for it");
  if (!privacy::Mechanism{flags.noise.value_or(1), 1}.IsValid())
    return Refused("--noise must be from 0 to ", privacy::kMostNoise);
  if (!(flags.epsilon.value_or(1) > 0)) return Refused("--epsilon must be more than 0");
  if (!privacy::Mechanism{1, flags.rate}.IsValid())
    return Refused(
        "--rate must be from 0 to 1: the expected size of a sample over that of the data");
  if (flags.steps < 0 || flags.steps > kMaxSteps)
    return Refused("--steps must be from 0 to ", kMaxSteps);
  if (!(flags.delta > 0 && flags.delta < 1)) return Refused("--delta must be between 0 and 1");
  return absl::OkStatus();
}

absl::Status Account(const Flags& flags) {
  if (absl::Status status = Check(flags); !status.ok()) return status;
  const auto method = flags.method == "pld" ? privacy::Method::kPld : privacy::Method::kRdp;
  const std::optional<double> noise =
      flags.epsilon
          ? privacy::NoiseFor(method, *flags.epsilon, flags.rate, flags.steps, flags.delta)
          : flags.noise;
  if (!noise) return Refused("no noise is enough for that --epsilon; try a larger one or --delta");
  const double epsilon = privacy::Epsilon(method, {*noise, flags.rate}, flags.steps, flags.delta);
  JsonObject line;
  line.AddJson("epsilon", ToJson(epsilon));
  if (flags.epsilon) line.AddJson("noise", absl::StrCat(*noise));
  return WriteOutput(line);
}

}  // namespace

void AddPrivacyCommand(CLI::App& app, Commands& commands) {
  const auto flags = std::make_shared<Flags>();
  CLI::App& command =
      *AddCommand(app, "privacy", "Find the epsilon of noisy steps, or the noise for an epsilon",
                  "trib privacy --noise 1.1 --rate 0.01 --steps 1000");
  command.add_option("--noise", flags->noise, "The deviation of the noise, over the clip");
  command.add_option("--epsilon", flags->epsilon, "Find the least noise that stays within this");
  command.add_option("--rate", flags->rate, "The chance that a unit is in a step's sample")
      ->capture_default_str();
  command.add_option("--steps", flags->steps, "How many noisy sums")->capture_default_str();
  command.add_option("--delta", flags->delta, "The delta that epsilon is for")
      ->capture_default_str();
  command.add_option("--method", flags->method, "Ledgers use rdp; runs with fixed noise, pld")
      ->transform(CLI::IsMember({"rdp", "pld"}, CLI::ignore_case))
      ->capture_default_str();
  commands[&command] = [flags] { return Account(*flags); };
}

}  // namespace tributary
