#ifndef TRIBUTARY_TENSOR_OPS_OP_TABLE_H_
#define TRIBUTARY_TENSOR_OPS_OP_TABLE_H_

#include <concepts>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tensor/ops/op.h"

namespace tributary {

// Every op, under the name that programs use after `tb.`. Primitives that exist for the compiler's
// sake are under `ops.`.
class OpTable {
 public:
  // Another library's name for an op.
  struct Spelling {
    const Op* original;
    // The same op, or one that differs in its keywords and defaults.
    const Op* respelled;
  };

  static const OpTable& Get();

  // Null if there is no such op or other spelling of one.
  const Op* Find(std::string_view name) const;
  // Like Find, but throws if there is no such op.
  const Op& At(std::string_view name) const;
  const std::map<std::string, Op, std::less<>>& ops() const { return ops_; }
  const std::map<std::string, Spelling, std::less<>>& spellings() const { return spellings_; }
  // The keywords that other libraries use for `parameter`, in any op.
  static std::span<const std::string_view> OtherSpellings(std::string_view parameter);

  // In `declaration`, an unannotated parameter is a tensor. The annotations are Tensors, Shape and
  // Key for operands, which come first, and bool, int, Ints, DType and str for attributes.
  void AddPrimitive(std::string_view declaration, Primitive primitive);

  // The parameters of `definition` give the types of those in `declaration`. It returns a Tensor,
  // or Tensors for a tuple, whose `fields` may be named.
  template <typename Result, typename... Parameters>
  void Define(std::string_view declaration, Result (*definition)(Parameters...),
              const std::vector<std::string>& fields = {}) {
    Add({.signature = Signature::Parse(declaration),
         .types = {Traits<std::decay_t<Parameters>>::Type()...},
         .definition =
             [definition](std::span<const Argument> arguments) {
               return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
                 return Tensors{
                     definition(Traits<std::decay_t<Parameters>>::Get(arguments[kIndex])...)};
               }(std::index_sequence_for<Parameters...>());
             },
         .returns_tuple = std::is_same_v<Result, Tensors>,
         .fields = fields});
  }

  // Defines the primitive `name` in other ops, for the kinds that do not implement it.
  void AddFallback(std::string_view name, Fallback fallback);

  // `spelling` is another name for the op `name`. Or it is a whole declaration, which gives each of
  // the op's parameters, in order, a keyword and a default of its own.
  void AddSpelling(std::string_view spelling, std::string_view name);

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

  template <std::same_as<OptionalInts> T>
  struct Traits<T> : Traits<std::optional<Dims>> {};
  template <std::same_as<OptionalShape> T>
  struct Traits<T> : Traits<std::optional<Shape>> {};

  void Add(Op op);

  std::map<std::string, Op, std::less<>> ops_;
  std::map<std::string, Spelling, std::less<>> spellings_;
  std::deque<Op> respelled_;
  absl::flat_hash_map<std::string, const Op*> by_name_;
  // These two describe the ops being added.
  std::string_view family_;
  bool rounds_once_ = false;
};

// The primitives that have no definition in other ops. A kind that implements these has every op.
std::vector<std::string> RequiredOps();

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_OPS_OP_TABLE_H_
