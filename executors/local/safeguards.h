#ifndef TRIBUTARY_EXECUTORS_LOCAL_SAFEGUARDS_H_
#define TRIBUTARY_EXECUTORS_LOCAL_SAFEGUARDS_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "data/partition/units.h"
#include "executors/context.h"
#include "secure/privacy/accountant.h"

namespace tributary {

class CellCheck;

// What the intrinsics of compiler/ir/protection.h need from where they run. An intrinsic whose
// function is empty cannot run there. The functions are called from any thread, and may throw an
// Error.
struct Safeguards {
  using Words = std::vector<std::span<int64_t>>;

  // These four are called at a client.
  std::function<void(const Client&, int64_t sum, const Words&)> mask;
  // This is called before the sample is drawn.
  std::function<void(const Client&, const privacy::Mechanism&)> charge_rows;
  // This returns null if each of the client's rows is a unit of its own.
  std::function<const Units*(const Client&, int64_t rows)> units;
  // If this is set, a unit whose function fails adds nothing, and the Error goes only here.
  std::function<void(const Error&)> excuse;
  // If this is set, a client that is not in the sample of a private sum does the same work as one
  // that is, so that its time does not tell them apart.
  bool hides_sample = false;

  // This is null unless a site has disclosure rules.
  CellCheck* cells = nullptr;

  // If this is set, it is called before a party helps to open a secret to another party, with that
  // one's name and the size of the value.
  std::function<void(const std::string& party, int64_t bytes)> before_revealing;

  // These two are called at the server.
  std::function<void(int64_t sum, const Words&)> unmask;
  std::function<void(const privacy::Mechanism&)> charge_clients;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_SAFEGUARDS_H_
