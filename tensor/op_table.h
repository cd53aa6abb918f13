#ifndef TRIBUTARY_TENSOR_OP_TABLE_H_
#define TRIBUTARY_TENSOR_OP_TABLE_H_

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "tensor/op.h"

namespace tributary {

// Every op, under the name that programs use after `tb.`. Primitives that exist for the compiler's
// sake are under `ops.`.
class OpTable {
 public:
  static const OpTable& Get();

  // Null if there is no such op or other spelling of one.
  const Op* Find(std::string_view name) const;
  const std::map<std::string, Op, std::less<>>& ops() const { return ops_; }

  // The keywords that other libraries use for `parameter`.
  static std::span<const std::string_view> OtherSpellings(std::string_view parameter);

  // In `declaration`, an unannotated parameter is a tensor. The annotations are Tensors, Shape and
  // Key for operands, which come first, and bool, int, Ints, DType and str for attributes.
  void AddPrimitive(std::string_view declaration, Primitive primitive);

  // The parameters of `definition` give the types of those in `declaration`.
  template <typename... Parameters>
  void Define(std::string_view declaration, Tensor (*definition)(Parameters...)) {
    Add({Signature::Parse(declaration),
         {Traits<std::decay_t<Parameters>>::Type()...},
         std::nullopt,
         [definition](std::span<const Argument> arguments) {
           return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
             return definition(Traits<std::decay_t<Parameters>>::Get(arguments[kIndex])...);
           }(std::index_sequence_for<Parameters...>());
         }});
  }

  void AddSpelling(std::string spelling, std::string_view name);

 private:
  template <typename T>
  struct Traits {
    static ArgumentType Type() {
      return {static_cast<ArgumentKind>(Argument(std::in_place_type<T>).index())};
    }
    static const T& Get(const Argument& argument) { return std::get<T>(argument); }
  };
  template <typename T>
  struct Traits<std::optional<T>> {
    static ArgumentType Type() { return {Traits<T>::Type().kind, true}; }
    static std::optional<T> Get(const Argument& argument) {
      return argument.index() == 0 ? std::nullopt : std::optional(std::get<T>(argument));
    }
  };

  void Add(Op op);

  std::map<std::string, Op, std::less<>> ops_;
  std::map<std::string, const Op*, std::less<>> spellings_;
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_OP_TABLE_H_
