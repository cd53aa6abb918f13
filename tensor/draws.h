#ifndef TRIBUTARY_TENSOR_DRAWS_H_
#define TRIBUTARY_TENSOR_DRAWS_H_

#include <cstdint>

#include "tensor/ops/argument.h"

namespace tributary {

// While it exists, the ops on this thread that are given no key take theirs from `seed`, an
// integer, in order. Without a guard, all threads share one stream, so draws repeat only in a
// program with one thread.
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

// Returns `key` if it is defined, and otherwise the next key of the stream.
Key OrNext(const Key& key);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_DRAWS_H_
