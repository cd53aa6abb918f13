#ifndef TRIBUTARY_BASE_STATUS_MACROS_H_
#define TRIBUTARY_BASE_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define TRIB_RETURN_IF_ERROR(expression)                                                \
  do {                                                                                  \
    if (absl::Status trib_status = (expression); !trib_status.ok()) return trib_status; \
  } while (false)

// TRIB_ASSIGN_OR_RETURN(const Type type, Infer(node));
#define TRIB_ASSIGN_OR_RETURN(target, ...) \
  TRIB_ASSIGN_OR_RETURN_AS(TRIB_CONCAT(trib_result_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TRIB_ASSIGN_OR_RETURN_AS(result, target, ...)  \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define TRIB_CONCAT(a, b) TRIB_CONCAT_EXPANDED(a, b)
#define TRIB_CONCAT_EXPANDED(a, b) a##b

#endif  // TRIBUTARY_BASE_STATUS_MACROS_H_
