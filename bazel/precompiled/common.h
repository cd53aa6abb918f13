// The library headers that nearly every source reaches. Sources still include what they use.
#ifndef TRIBUTARY_BAZEL_PRECOMPILED_COMMON_H_
#define TRIBUTARY_BAZEL_PRECOMPILED_COMMON_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/synchronization/mutex.h"

#endif  // TRIBUTARY_BAZEL_PRECOMPILED_COMMON_H_
