#ifndef TRIBUTARY_SITE_RELEASED_VALUES_H_
#define TRIBUTARY_SITE_RELEASED_VALUES_H_

#include <string>
#include <vector>

#include "executors/executor.h"

namespace tributary {

// One array that leaves a site, as its steward is shown it.
struct ReleasedValue {
  // The call in the program that it belongs to, and its path inside that call's value.
  std::string from;
  std::string part;
  std::string shape;
  bool is_masked = false;
  // A small value is kept whole. Of any other, the digest of its bytes on the wire is kept.
  std::string json;
  std::string sha256;
};

// Describes all that a subround of that stage sends to the server. The words of a secure sum are
// noise if `has_masks`, and are then not kept whole.
std::vector<ReleasedValue> DescribeRelease(const ir::Entry& entry, int stage,
                                           const SubroundResult& result, bool has_masks);

}  // namespace tributary

#endif  // TRIBUTARY_SITE_RELEASED_VALUES_H_
