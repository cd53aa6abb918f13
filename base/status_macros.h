#ifndef TRIBUTARY_BASE_STATUS_MACROS_H_
#define TRIBUTARY_BASE_STATUS_MACROS_H_

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"

// These wrap Abseil's macros so that an argument may contain commas inside braces. A lambda that
// uses TRIB_RETURN_IF_ERROR must declare its return type, because the macro returns a
// StatusBuilder.
#define TRIB_RETURN_IF_ERROR(...)        \
  do {                                   \
    ABSL_RETURN_IF_ERROR((__VA_ARGS__)); \
  } while (false)

// TRIB_ASSIGN_OR_RETURN(const Type type, Infer(node));
#define TRIB_ASSIGN_OR_RETURN(target, ...) ABSL_ASSIGN_OR_RETURN(target, (__VA_ARGS__))

#endif  // TRIBUTARY_BASE_STATUS_MACROS_H_
