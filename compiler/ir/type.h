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
  // `names` is empty, or has one for each element. An empty name is no name.
  static Type Struct(std::vector<Type> elements, std::vector<std::string> names = {});
  // These three make their members' Python scalars strong.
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

  // Each requires its kind.
  const TensorSpec& spec() const { return rep_->spec; }
  std::span<const Type> elements() const { return rep_->children; }
  const std::vector<std::string>& names() const { return rep_->names; }  // One for each element.
  // Of a list or a placed value.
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
  // Data with no placement: what the code of one client, or of the server, computes on.
  bool is_local() const { return !Contains(Kind::kPlaced) && !Contains(Kind::kFunction); }

  // How many types it is made of, counting shared ones each time.
  int64_t size() const { return rep_->size; }

  // The same kind, names and placement around other elements or another member.
  Type WithChildren(std::vector<Type> children) const;

  // `<a=float32[?,3],b={int32}@CLIENTS>`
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

// The same type with no Python scalars.
Type Strong(const Type& type);

// The types at the ends of nested structs, in order. Any other type is its own leaf.
std::vector<Type> Leaves(const Type& type);
// The same structs, around what `map` gives for each leaf.
Type MapLeaves(const Type& type, absl::FunctionRef<Type(const Type&)> map);

// Whether each client has a value of this type, or a share of one, and the server has none.
bool IsPerClient(const Type& type);

// The member of a placed type, or else the type itself.
Type Unplaced(const Type& type);

// The bytes of a value's elements, or nothing if only a run can tell.
std::optional<int64_t> StaticBytes(const Type& type);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_TYPE_H_
