#ifndef TRIBUTARY_COMPILER_IR_EXPR_H_
#define TRIBUTARY_COMPILER_IR_EXPR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/location.h"
#include "compiler/ir/intrinsics.h"
#include "compiler/ir/type.h"
#include "tensor/cpu/kernel.h"
#include "tensor/tensor.h"

namespace tributary {
class Asset;
struct Op;
}  // namespace tributary

namespace tributary::ir {

struct Node;

// These limits bound the stack and the time that any walk over an expression needs.
inline constexpr int kMaxExprDepth = 512;
inline constexpr int64_t kMaxExprSize = 1 << 25;

// A handle on an immutable, well-typed building block. Copying the handle shares the node, and two
// handles are equal if they refer to the same node. The functions of compiler/ir/blocks.h make
// them.
class Expr {
 public:
  explicit Expr(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  const Node& node() const { return *node_; }
  const Type& type() const;
  const Location& location() const;

  // Returns null if the node is another kind of block.
  template <typename Block>
  const Block* As() const;

  bool operator==(const Expr&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const Expr& expr) {
    return H::combine(std::move(state), expr.node_.get());
  }

 private:
  std::shared_ptr<const Node> node_;
};

// A variable. Its identity is that of its node, so nothing can shadow it, and its name is only for
// people. A variable is never a struct: a binder names each leaf, with a pattern made of Structs
// around References.
struct Reference {
  mutable std::string name;  // The Builder that binds the variable may fill it in.
};

struct Selection {
  Expr source;
  int index;
};

struct Struct {
  std::vector<Expr> elements;
};

// A function. Neither its parameter nor its result may contain a function.
struct Lambda {
  std::optional<Expr> parameter;  // A pattern.
  Expr body;
  // Only a memoized function has a name. Such a function is local, has a parameter and has no free
  // variables. All of its calls refer to one node, which is not inlined until the code is planned.
  std::string name;
};

struct Call {
  Expr function;
  std::optional<Expr> argument;
};

struct Binding {
  Expr pattern;
  Expr value;
};

// The bindings run in order, and so their effects happen in that order.
struct Block {
  std::vector<Binding> bindings;
  Expr result;
};

// A dense tensor or, if `value` is not defined, a list with no elements.
struct Literal {
  Tensor value;
};

// A scalar or an asset, which the runtime supplies.
struct Data {
  enum class Source : uint8_t {
    kRound,
    kPopulation,
    // A random key, derived from the seed, the entry point, the round and the client, if any, that
    // evaluates it.
    kKey,
    kParameter,  // The run-time parameter `name`.
    kFractionBits,
    kAsset,
    kClient,     // The place in the roster of the client that evaluates it.
    kStaleness,  // The server's steps since that client's state was sent.
  };
  Source source;
  std::string name;
  std::shared_ptr<Asset> asset;
};

struct Intrinsic {
  IntrinsicId id;
};

// A primitive of the op table.
struct OpCall {
  const Op* op;
  std::vector<Expr> operands;
  Attributes attributes;
  bool can_fail;
};

// The branches are lambdas with no parameter.
struct If {
  Expr condition;
  Expr then_branch;
  Expr else_branch;
};

// The condition and the body are lambdas of the loop's state.
struct While {
  Expr condition;
  Expr body;
  Expr initial;
};

struct Node {
  using Kind = std::variant<Reference, Selection, Struct, Lambda, Call, Block, Literal, Data,
                            Intrinsic, OpCall, If, While>;

  Kind kind;
  Type type;
  Location location;

  // The remaining fields summarise this node together with all of its descendants.
  int depth = 1;
  int64_t size = 0;        // Counts nodes and their types, and a shared node once for each use.
  int64_t operations = 0;  // Counts bindings in the same way.
  bool is_federated = false;
  bool touches_secret = false;
  bool can_fail = false;
  bool has_effect = false;
};

inline const Type& Expr::type() const { return node_->type; }
inline const Location& Expr::location() const { return node_->location; }

template <typename Block>
const Block* Expr::As() const {
  return std::get_if<Block>(&node_->kind);
}

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_EXPR_H_
