#ifndef TRIBUTARY_COMPILER_IR_TYPE_H_
#define TRIBUTARY_COMPILER_IR_TYPE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tensor/storage/spec.h"

namespace tributary::ir {

enum class Placement : uint8_t {
  kServer,      // T@SERVER
  kClients,     // {T}@CLIENTS: one value for each client.
  kAllClients,  // T@CLIENTS: the same value at all of them.
  kParty,       // T@PARTY(name): at the one holder of a dataset.
  kParties,     // T@PARTIES: public, and found by the parties as they compute on secrets.
};

inline constexpr int kMaxTypeDepth = 64;
inline constexpr int64_t kMaxTypeSize = 1 << 18;

// An immutable type, shared by copying the handle. The factories throw an Error on a type that
// cannot exist or is past the limits above.
class Type {
 public:
  enum class Kind : uint8_t { kTensor, kStruct, kSequence, kStack, kPlaced, kFunction };

  // A ragged type never fixes the number of rows.
  static Type Tensor(TensorSpec spec);
  static Type Scalar(DType dtype) { return Tensor({dtype}); }
  // `names` is either empty or has one entry for each element. An unnamed element has the entry "".
  static Type Struct(std::vector<Type> elements, std::vector<std::string> names = {});
  // These three turn any weak (Python) scalar in the member into a strong one.
  static Type Sequence(const Type& element);
  static Type Stack(const Type& element);
  static Type Placed(const Type& member, Placement placement, std::string party = "");
  static Type Function(std::optional<Type> parameter, Type result);

  Kind kind() const { return rep_->kind; }
  bool is_tensor() const { return kind() == Kind::kTensor; }
  bool is_struct() const { return kind() == Kind::kStruct; }
  // A sequence or a stack.
  bool is_list() const { return kind() == Kind::kSequence || kind() == Kind::kStack; }
  bool is_placed() const { return kind() == Kind::kPlaced; }
  bool is_function() const { return kind() == Kind::kFunction; }
  bool is_at(Placement where) const { return is_placed() && placement() == where; }

  // Each accessor below requires the kind of type that it describes.
  const TensorSpec& spec() const { return rep_->spec; }
  std::span<const Type> elements() const { return rep_->children; }
  const std::vector<std::string>& names() const { return rep_->names; }  // One for each element.
  // The element of a list, or the value inside a placed type.
  const Type& member() const { return rep_->children[0]; }
  Placement placement() const { return rep_->placement; }
  const std::string& party() const { return rep_->names[0]; }
  const Type* parameter() const { return rep_->children.size() == 2 ? &member() : nullptr; }
  const Type& result() const { return rep_->children.back(); }

  // Whether this type or any inside it has that kind or placement.
  bool Contains(Kind wanted) const { return (rep_->kinds >> static_cast<int>(wanted)) & 1; }
  bool Contains(Placement wanted) const {
    return (rep_->placements >> static_cast<int>(wanted)) & 1;
  }
  bool has_secret() const { return rep_->has_secret; }
  // Whether this is data with no placement, which is what local code computes on.
  bool is_local() const { return !Contains(Kind::kPlaced) && !Contains(Kind::kFunction); }

  // How many types this one is made of. A type that occurs twice counts twice.
  int64_t size() const { return rep_->size; }

  // Returns a type with the same kind, names and placement, but with other elements or another
  // member.
  Type WithChildren(std::vector<Type> children) const;

  // Returns text such as `<a=float32[?,3],b={int32}@CLIENTS>`.
  std::string ToString() const;

  bool operator==(const Type& other) const;

  template <typename H>
  friend H AbslHashValue(H state, const Type& type) {
    return H::combine(std::move(state), type.rep_->hash);
  }
  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Type& type) {
    sink.Append(type.ToString());
  }

 private:
  struct Rep {
    Kind kind;
    std::vector<Type> children;
    std::vector<std::string> names;
    TensorSpec spec;
    Placement placement = Placement::kServer;
    uint8_t kinds = 0;
    uint8_t placements = 0;
    bool has_secret = false;
    int depth = 1;
    int64_t size = 1;
    size_t hash = 0;
  };

  explicit Type(Rep rep);

  std::shared_ptr<const Rep> rep_;
};

// Returns `type` with every weak (Python) scalar made strong.
Type Strong(const Type& type);

// Flattens nested structs into their leaves, in order. A type that is not a struct is its own leaf.
std::vector<Type> Leaves(const Type& type);
// Replaces each leaf of `type` by what `map` returns for it, and keeps the structs around them.
Type MapLeaves(const Type& type, absl::FunctionRef<Type(const Type&)> map);

// Whether each client has a value of this type, or a share of one, and the server has none.
bool IsPerClient(const Type& type);

// Returns the member of a placed type. Any other type is returned unchanged.
Type Unplaced(const Type& type);

// Returns the size of a value's elements in bytes, or nothing if it is known only at run time.
std::optional<int64_t> StaticBytes(const Type& type);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_TYPE_H_
