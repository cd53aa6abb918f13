#ifndef TRIBUTARY_SECURE_PRIVACY_CLIPPED_SUM_H_
#define TRIBUTARY_SECURE_PRIVACY_CLIPPED_SUM_H_

#include <cstddef>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "secure/privacy/noise.h"
#include "tensor/tensor.h"

namespace tributary::privacy {

// One array of a contribution. If `right` is defined, both tensors are float32 rows, and the term
// is their outer product.
struct Term {
  Tensor array;
  Tensor right;
};

// A sum of clipped contributions, kept as the integers that clipping.h describes. Methods throw an
// Error on bad input.
class ClippedSum {
 public:
  // A run of arrays that is clipped as one vector.
  struct Part {
    size_t arrays;
    double clip;
  };

  // Starts a sum at zero, with the shapes of `like`.
  ClippedSum(std::vector<Part> parts, const Tensors& like);

  // Replaces the sum by `words`, which is the Words() of such a sum, or the total of several.
  void Set(const Tensors& words);

  // Adds such `words` to the sum.
  void AddWords(const Tensors& words);

  // Adds a contribution, which has one term for each array. If any term is not finite, nothing is
  // added. The two factors of an outer product are rounded separately, so that many such terms can
  // be added by one exact matrix product.
  void Add(std::span<const Term> contribution);

  // Does the work that Add has put off. The two methods below do so too.
  void Flush();
  Tensors Words() &&;
  // Adds each part's noise, and returns the sum as floats. `dtype_of` gives each array's dtype.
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
