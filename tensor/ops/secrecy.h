#ifndef TRIBUTARY_TENSOR_OPS_SECRECY_H_
#define TRIBUTARY_TENSOR_OPS_SECRECY_H_

#include <string_view>

#include "base/error.h"
#include "tensor/tensor.h"

// What ops and typing rules know of secret tensors. Their kind is in secure/sharing/.
namespace tributary {

inline bool IsSecret(const Tensor& x) { return x.spec().secret; }

// `use` is something that every party would see, such as "a shape".
inline Error SecretLeak(std::string_view use) {
  return Error("secret-leak", use, " cannot depend on a secret")
      .Help("choose by element with tb.where, or open the value with tb.secret.reveal");
}

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_OPS_SECRECY_H_
