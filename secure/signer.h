#ifndef TRIBUTARY_SECURE_SIGNER_H_
#define TRIBUTARY_SECURE_SIGNER_H_

#include <string>
#include <string_view>

#include "proto/sharing.pb.h"
#include "secure/identity/trust.h"
#include "secure/identity/x509.h"

namespace tributary {

// Signs the statements that a worker sends to others through the server, and verifies theirs.
// Without credentials it does neither, and every key is empty. Failures throw an Error with
// Trust::kCode.
class Signer {
 public:
  explicit Signer(Trust trust);

  // The fingerprint of this worker's own key.
  const std::string& key() const { return fingerprint_; }

  // A signature is valid only for the `purpose` that it was made for.
  v1::Signed Sign(std::string_view purpose, std::string body) const;
  // Checks that the statement's signer is accepted in `role`, and returns the fingerprint of its
  // key. Error messages refer to the signer as `who`.
  std::string Verify(std::string_view purpose, const v1::Signed& statement, Role role,
                     const std::string& who) const;

 private:
  Trust trust_;
  x509::Key key_;
  x509::Certificate authority_;
  std::string fingerprint_;
};

}  // namespace tributary

#endif  // TRIBUTARY_SECURE_SIGNER_H_
