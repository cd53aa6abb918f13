#ifndef TRIBUTARY_BASE_STATUS_MACROS_H_
#define TRIBUTARY_BASE_STATUS_MACROS_H_

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"

// Abseil's macros, as single statements that take an expression with commas in braces.
#define TRIB_RETURN_IF_ERROR(...)        \
  do {                                   \
    ABSL_RETURN_IF_ERROR((__VA_ARGS__)); \
  } while (false)

// TRIB_ASSIGN_OR_RETURN(const Type type, Infer(node));
#define TRIB_ASSIGN_OR_RETURN(target, ...) ABSL_ASSIGN_OR_RETURN(target, (__VA_ARGS__))

#endif  // TRIBUTARY_BASE_STATUS_MACROS_H_
