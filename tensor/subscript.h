#ifndef TRIBUTARY_TENSOR_SUBSCRIPT_H_
#define TRIBUTARY_TENSOR_SUBSCRIPT_H_

#include <optional>
#include <variant>
#include <vector>

#include "tensor/tensor.h"

namespace tributary {

// What stands between the brackets of `x[...]`, with NumPy's meaning.
struct SliceIndex {
  struct Bounds {
    Tensor start;
    Tensor count;
    Tensor step;
  };
  // Python's slice.indices, for a size that may be known only at run time, or for an array of
  // sizes.
  Bounds Within(const Tensor& size) const;

  std::optional<Tensor> start;
  std::optional<Tensor> stop;
  std::optional<Tensor> step;
};
struct NewAxis {};
struct Ellipsis {};
// A Tensor is an integer, an array of integers or a mask.
using Index = std::variant<Tensor, SliceIndex, NewAxis, Ellipsis>;

// `x[indices]`
Tensor Subscript(const Tensor& x, const std::vector<Index>& indices,
                 Caller caller = Caller::current());

// `x.at[indices].set(values)`, `.add(values)` and so on. If an index repeats, all its values are
// combined, except that kSet keeps the last.
enum class Combine { kSet, kAdd, kSubtract, kMultiply, kMin, kMax };
Tensor UpdateAt(const Tensor& x, const std::vector<Index>& indices, const Tensor& values,
                Combine how, Caller caller = Caller::current());

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_SUBSCRIPT_H_
