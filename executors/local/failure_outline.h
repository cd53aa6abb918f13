#ifndef TRIBUTARY_EXECUTORS_LOCAL_FAILURE_OUTLINE_H_
#define TRIBUTARY_EXECUTORS_LOCAL_FAILURE_OUTLINE_H_

#include "absl/status/status.h"
#include "base/error.h"

// The failure of a request has two forms: the full message, which may quote the data, and an
// outline that a site with a policy may send to the server.
namespace tributary {

// Whether the outline of `error` is its full message. Nothing of the data may then be added to it,
// and a client's name can be a value of the data.
bool IsOwnOutline(const Error& error);

// Returns `error` as a refusal or a failure that carries both forms.
absl::Status WithOutline(const Error& error);

// Returns the outline of `failure`, which says only where it happened and of what kind it is.
absl::Status WithoutDetails(const absl::Status& failure);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LOCAL_FAILURE_OUTLINE_H_
