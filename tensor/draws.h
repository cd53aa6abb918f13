#ifndef TRIBUTARY_TENSOR_DRAWS_H_
#define TRIBUTARY_TENSOR_DRAWS_H_

#include <cstdint>

#include "tensor/ops/argument.h"

namespace tributary {

// While it exists, the ops on this thread that are given no key take theirs from `seed`, an
// integer, in order. Outside any, all threads share one stream, so only a lone thread repeats.
class SeedGuard {
 public:
  explicit SeedGuard(const Tensor& seed);
  SeedGuard(const SeedGuard&) = delete;
  ~SeedGuard();

 private:
  friend Key OrNext(const Key& key);

  Tensor seed_;
  int64_t draws_ = 0;
  SeedGuard* outer_;
};

// `key`, or if that is not defined, a new one.
Key OrNext(const Key& key);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_DRAWS_H_
