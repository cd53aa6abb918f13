#ifndef TRIBUTARY_TRANSPORT_EXPIRY_H_
#define TRIBUTARY_TRANSPORT_EXPIRY_H_

#include "secure/identity/identity.h"

namespace tributary {

// Logs a warning if the certificate expires within 30 days, but only once a day for each
// certificate. Thread-safe.
void WarnOfExpiry(const Identity& holder);

}  // namespace tributary

#endif  // TRIBUTARY_TRANSPORT_EXPIRY_H_
