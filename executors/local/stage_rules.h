#ifndef TRIBUTARY_EXECUTORS_LOCAL_STAGE_RULES_H_
#define TRIBUTARY_EXECUTORS_LOCAL_STAGE_RULES_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "executors/context.h"
#include "secure/identity/trust.h"
#include "secure/privacy/accountant.h"

namespace tributary {

class CellCheck;

// What a site's policy adds to a stage. Each function may be empty, and is called from any thread.
struct SiteRules {
  // The code of an Error that these functions throw. Its message holds nothing of the data.
  static constexpr const char* kCode = "policy";

  // These three go to secure_sum::Member::Options, which describes them.
  int64_t min_sites = 0;
  int64_t min_rows_in_sum = 0;
  std::function<void(const std::string&)> before_unmasking;
  // Counts the rows behind these clients' part of the stage, for each of the executable's datasets.
  // Where a dataset names its units, it counts those.
  std::function<std::vector<int64_t>(const std::vector<Client>&)> count_rows;
  // Starts the check of one subround's cells. It may return null.
  std::function<std::unique_ptr<CellCheck>(const std::vector<Client>&)> check_cells;
  // These four go to Safeguards, which describes them.
  std::function<void(const std::string&, int64_t)> before_revealing;
  std::function<void(const Client&, const privacy::Mechanism&)> charge;
  std::function<void(const Error&)> excuse;
  bool hides_sample = false;
};

// What a worker decides for itself about a stage. None of it is part of a request, so the server
// cannot set it. A simulation leaves it empty.
struct StageRules {
  // Whom the worker computes with, and what they must all agree on.
  Trust trust;
  Terms terms;
  SiteRules site;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_STAGE_RULES_H_
