#ifndef TRIBUTARY_TENSOR_OPS_ARGUMENT_H_
#define TRIBUTARY_TENSOR_OPS_ARGUMENT_H_

#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "tensor/tensor.h"

// The types of the arguments that ops take.
// NOLINTBEGIN(google-explicit-constructor): callers write `Zeros({2, 3})` and `Zeros(x.dims())`.
namespace tributary {

// Dimensions as int64 scalars, each of which may be known only at run time.
struct Shape : Tensors {
  using Tensors::Tensors;
  Shape(const Dims& dims) : Tensors(dims.begin(), dims.end()) {}
};

struct OptionalShape : std::optional<Shape> {
  OptionalShape() = default;
  OptionalShape(std::nullopt_t /*none*/) {}
  OptionalShape(std::optional<Shape> shape) : optional(std::move(shape)) {}
  OptionalShape(Shape shape) : optional(std::move(shape)) {}
  OptionalShape(std::initializer_list<Tensor> sizes) : optional(Shape(sizes)) {}
};

// Names a random stream. An op that is given none takes the next key from tensor/draws.h.
struct Key {
  Tensor value;
};

// The padding of a convolution, such as `1`, `{1, 2}` or "same".
using Padding = std::variant<Ints, std::string>;

// An argument of any op. The alternatives are in the order of ArgumentKind.
using Argument = std::variant<std::monostate, Tensor, Tensors, Shape, Key, bool, int64_t, double,
                              Dims, DType, std::string, Padding>;

enum class ArgumentKind {
  kNone,
  kTensor,
  kTensors,
  kShape,
  kKey,
  kBool,
  kInt,
  kFloat,
  kInts,
  kDType,
  kText,
  kPadding
};

struct ArgumentType {
  ArgumentKind kind;
  bool optional = false;
};

template <typename T>
Argument OrNone(const std::optional<T>& value) {
  return value ? Argument(std::in_place_type<T>, *value) : Argument();
}

// Calls `visit` on each tensor in `argument`, which may be const.
template <typename AnArgument, typename Visit>
void ForEachTensor(AnArgument& argument, const Visit& visit) {
  if (auto* const tensor = std::get_if<Tensor>(&argument)) return visit(*tensor);
  if (auto* const key = std::get_if<Key>(&argument)) return visit(key->value);
  auto* list = std::get_if<Tensors>(&argument);
  if (list == nullptr) list = std::get_if<Shape>(&argument);
  if (list == nullptr) return;
  for (auto& tensor : *list) visit(tensor);
}

}  // namespace tributary
// NOLINTEND(google-explicit-constructor)

#endif  // TRIBUTARY_TENSOR_OPS_ARGUMENT_H_
