#ifndef TRIBUTARY_TESTS_SECURE_SHARING_JOINTLY_H_
#define TRIBUTARY_TESTS_SECURE_SHARING_JOINTLY_H_

#include <functional>

#include "base/error.h"
#include "gtest/gtest.h"
#include "secure/sharing/secret.h"

namespace tributary {

using OnTensors = std::function<Tensors(const Tensors&)>;

// Gives each of `inputs` to the next party, runs `function` on them as secrets, and reveals what it
// returns.
inline absl::StatusOr<Tensors> TryJointly(int parties, const Tensors& inputs,
                                          const OnTensors& function,
                                          secret::Settings settings = {}) {
  Tensors revealed;
  const absl::Status status = secret::Simulate(
      parties,
      [&](int party) {
        Tensors secrets;
        for (const Tensor& x : inputs)
          secrets.push_back(secret::Share(x, static_cast<int>(secrets.size()) % parties));
        const Tensors results = secret::Reveal(function(secrets));
        if (party == 0) revealed = results;
      },
      settings);
  if (!status.ok()) return status;
  return revealed;
}

inline Tensors Jointly(int parties, const Tensors& inputs, const OnTensors& function,
                       secret::Settings settings = {}) {
  const absl::StatusOr<Tensors> results = TryJointly(parties, inputs, function, settings);
  if (!results.ok()) throw std::runtime_error(results.status().ToString());
  return *results;
}

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_SECURE_SHARING_JOINTLY_H_
