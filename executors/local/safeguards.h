#ifndef TRIBUTARY_EXECUTORS_LOCAL_SAFEGUARDS_H_
#define TRIBUTARY_EXECUTORS_LOCAL_SAFEGUARDS_H_

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "base/error.h"
#include "data/partition/units.h"
#include "executors/context.h"
#include "secure/privacy/accountant.h"

namespace tributary {

// What the intrinsics of compiler/ir/protection.h need from where they run. One whose function is
// empty cannot run there. All are called from any thread, and may throw an Error.
struct Safeguards {
  using Words = std::vector<std::span<int64_t>>;

  // At a client.
  std::function<void(const Client&, int64_t sum, const Words&)> mask;
  // Comes before the sample is drawn.
  std::function<void(const Client&, const privacy::Mechanism&)> charge_rows;
  // Null if each of that many rows is a unit.
  std::function<const Units*(const Client&, int64_t rows)> units;
  // If there is one, a unit whose function fails adds nothing, and the Error goes only here.
  std::function<void(const Error&)> excuse;

  // At the server.
  std::function<void(int64_t sum, const Words&)> unmask;
  std::function<void(const privacy::Mechanism&)> charge_clients;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_SAFEGUARDS_H_
