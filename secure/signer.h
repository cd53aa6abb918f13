#ifndef TRIBUTARY_SECURE_SIGNER_H_
#define TRIBUTARY_SECURE_SIGNER_H_

#include <string>
#include <string_view>

#include "proto/sharing.pb.h"
#include "secure/identity/trust.h"
#include "secure/identity/x509.h"

namespace tributary {

// Signs what a worker tells others through the server, and checks what they tell it. Without
// credentials it does neither, and every key is empty. It throws an Error under Trust::kCode.
class Signer {
 public:
  explicit Signer(Trust trust);

  // A fingerprint.
  const std::string& key() const { return fingerprint_; }

  // A signature holds for its `purpose` alone.
  v1::Signed Sign(std::string_view purpose, std::string body) const;
  // Gives the fingerprint of a signer that is accepted in `role`. Messages call it `who`.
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
