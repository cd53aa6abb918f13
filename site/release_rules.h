#ifndef TRIBUTARY_SITE_RELEASE_RULES_H_
#define TRIBUTARY_SITE_RELEASE_RULES_H_

#include <cstdint>
#include <optional>
#include <string>

#include "executors/executable.h"

// The rules of a policy that close ways out of a client. Each gives the reason why the program
// breaks it, if it does. `dataset` is an index in executable.datasets().
namespace tributary {

// No entry point may return a value for each client, or collect one.
std::optional<std::string> FindResultForEachClient(const Executable& executable);

// The dataset may leave only as group totals with a min_count of at least `min_group`, and nothing
// else of it may reach the client's state.
std::optional<std::string> FindUngroupedRelease(const Executable& executable, int dataset,
                                                int64_t min_group);

// The dataset may leave only masked, in a secure sum of a fixed shape.
std::optional<std::string> FindUnmaskedRelease(const Executable& executable, int dataset);

// The dataset may leave only with noise, through private sums over its rows.
std::optional<std::string> FindNoiselessRelease(const Executable& executable, int dataset);

// Private sums may take the dataset only if removing one unit moves no other unit to another client
// or another part.
std::optional<std::string> FindSumOverRandomDivision(const Executable& executable, int dataset,
                                                     const Dataset::Metadata& metadata);

}  // namespace tributary

#endif  // TRIBUTARY_SITE_RELEASE_RULES_H_
