#ifndef TRIBUTARY_TENSOR_RAGGED_H_
#define TRIBUTARY_TENSOR_RAGGED_H_

#include <concepts>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensor/functions.h"

// Builds ragged tensors from nested lists. The other functions of this namespace are named ops.
//
// A ragged tensor is a batch of rows whose first dimensions differ. It is `values`, the rows one
// after another, and the `offsets` at which they start. At depth two the values are ragged too.
namespace tributary::ragged {

// A tensor, or a list of these: `{{a, b}, {}, {c}}`.
// NOLINTBEGIN(google-explicit-constructor)
struct Nested {
  Nested() = default;
  template <std::convertible_to<Tensor> T>
  Nested(const T& constituent) : tensor(constituent) {
    if constexpr (std::same_as<T, bool>) tensor = Tensor::Bool(constituent);
  }
  Nested(std::initializer_list<Nested> list) : items(list) {}
  Nested(std::vector<Nested> list) : items(std::move(list)) {}
  Nested(const Tensors& list) : items(list.begin(), list.end()) {}

  std::optional<Tensor> tensor;
  std::vector<Nested> items;
};
// NOLINTEND(google-explicit-constructor)

// Says why `rows` is not a valid ragged tensor, or returns nothing if it is one. The text gives the
// path of the first item at fault, how it differs from an earlier item, and what would be valid.
std::optional<std::string> Explain(const Nested& rows);
bool IsValid(const Nested& rows);

// Throws what Explain says. Each level of lists around arrays is one of ragged depth, and the
// innermost lists of scalars are rows. Where there is no constituent, the rows are like `element`,
// of which the first dimension is ignored.
Tensor FromRows(const Nested& rows, const TensorSpec& element = {DType::kFloat32, {kUnknown}});

}  // namespace tributary::ragged

#endif  // TRIBUTARY_TENSOR_RAGGED_H_
