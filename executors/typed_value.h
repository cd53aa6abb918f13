#ifndef TRIBUTARY_EXECUTORS_TYPED_VALUE_H_
#define TRIBUTARY_EXECUTORS_TYPED_VALUE_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "executors/value.h"

namespace tributary {

// An argument, a result or a state, with its type: tensors inside structs, sequences and lists of
// clients. It shares its tensors when it is copied. A method that does not suit the type throws an
// Error, as tensor ops do.
class TypedValue {
 public:
  // An empty struct.
  TypedValue() : type_(ir::Type::Struct({})) {}
  // `parts` has one element for each leaf of `type`.
  TypedValue(ir::Type type, PlacedValues parts)
      : type_(std::move(type)), parts_(std::move(parts)) {}
  TypedValue(const Tensor& tensor);  // NOLINT(google-explicit-constructor): it is the same value.

  // As an argument, a tuple also stands for a sequence or for a value at each client. So does a
  // tensor, whose first axis is then the items.
  static TypedValue Tuple(const std::vector<TypedValue>& items);
  static TypedValue Record(const std::vector<std::pair<std::string, TypedValue>>& fields);

  const ir::Type& type() const { return type_; }
  const PlacedValues& parts() const { return parts_; }

  // Requires a tensor that the server has.
  const Tensor& tensor() const;
  // The field of a struct.
  TypedValue operator[](std::string_view name) const;
  // The elements of a struct or a sequence, the value of each client, or the rows of a tensor.
  std::vector<TypedValue> Items() const;

  // The same value as one of `wanted`. Refuses one that does not fit, and names the place in it.
  absl::StatusOr<PlacedValues> As(const ir::Type& wanted) const;

 private:
  static TypedValue Struct(const std::vector<TypedValue>& items, std::vector<std::string> names);

  ir::Type type_;
  PlacedValues parts_;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_TYPED_VALUE_H_
