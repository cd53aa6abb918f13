#ifndef TRIBUTARY_SITE_RELEASE_RULES_H_
#define TRIBUTARY_SITE_RELEASE_RULES_H_

#include <cstdint>
#include <optional>
#include <string>

#include "executors/executable.h"

// The rules of a policy that allow a dataset only one way out of a client. Each gives the reason
// why the program breaks it, if it does. `dataset` is an index in executable.datasets().
namespace tributary {

// As group totals, with a min_count of at least `min_group`. Nothing else may reach its state.
std::optional<std::string> FindUngroupedRelease(const Executable& executable, int dataset,
                                                int64_t min_group);

// Masked, in a secure sum of a fixed shape.
std::optional<std::string> FindUnmaskedRelease(const Executable& executable, int dataset);

// With noise, from private sums over its rows.
std::optional<std::string> FindNoiselessRelease(const Executable& executable, int dataset);

}  // namespace tributary

#endif  // TRIBUTARY_SITE_RELEASE_RULES_H_
