#ifndef TRIBUTARY_SECURE_PRIVACY_CLIPPED_SUM_H_
#define TRIBUTARY_SECURE_PRIVACY_CLIPPED_SUM_H_

#include <cstddef>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "secure/privacy/noise.h"
#include "tensor/tensor.h"

namespace tributary::privacy {

// An array of floats. With `right`, both are rows of float32, and it is their outer product.
struct Term {
  Tensor array;
  Tensor right;
};

// A sum of contributions, as the integers of clipping.h. It throws an Error.
class ClippedSum {
 public:
  // A run of arrays that is clipped as one vector.
  struct Part {
    size_t arrays;
    double clip;
  };

  // It starts at zero, in the shapes of `like`.
  ClippedSum(std::vector<Part> parts, const Tensors& like);

  // Starts again from the Words() of such a sum, or a total of several.
  void Set(const Tensors& words);

  // Takes a term for each array. If one is not finite, it adds none. The factors of a product are
  // rounded each by itself, so that many products can be added by one exact matrix product.
  void Add(std::span<const Term> contribution);

  Tensors Words() &&;
  // With each part's noise, as floats of the dtype that `dtype_of` gives for each array.
  Tensors Release(std::span<const double> noises, absl::FunctionRef<DType(size_t)> dtype_of,
                  SecretRandom& random) &&;

 private:
  struct Total {
    void Add(const Term& term, double scale);
    void Flush();

    size_t part;
    Tensor words;
    // The first `pending` rows are whole numbers, whose outer products are still to be added.
    Tensor left, right;
    int64_t pending = 0;
  };

  std::vector<Part> parts_;
  std::vector<Total> totals_;
};

}  // namespace tributary::privacy

#endif  // TRIBUTARY_SECURE_PRIVACY_CLIPPED_SUM_H_
