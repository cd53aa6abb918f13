#ifndef TRIBUTARY_COMPILER_BATCHING_VARIATION_H_
#define TRIBUTARY_COMPILER_BATCHING_VARIATION_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/ir/analysis.h"

namespace tributary::ir {

// How an array differs from one element of a batch to the next.
enum class Varies : uint8_t {
  kNot,
  kInValue,  // One array with a batch axis can hold it for all the elements.
  kInShape,  // It can exist only inside a loop over the elements.
};

// One entry for each array in a type, in order. A list has those of its element.
using Variations = std::vector<Varies>;

size_t ArrayCount(const Type& type);
// The most that any of them varies.
Varies Most(const Variations& all);

// Finds how each variable of a lambda in normal form varies when its parameter is mapped over a
// batch, and which bindings must therefore run once for each element.
class Variation {
 public:
  // `lambda` must outlive this.
  Variation(const Expr& lambda, const Variations& parameter);

  // Takes a variable, a constant, or structs of those.
  Variations Of(const Expr& atom) const;

  // Such a binding waits in a loop over the elements. The loop takes in the later bindings that use
  // its results, until none of its variables that vary in shape is needed any more.
  bool IsLooped(const Binding& binding) const { return looped_.contains(&binding); }
  bool EndsLoop(const Binding& binding) const { return ends_.contains(&binding); }

 private:
  struct Found {
    Variations results;
    bool needs_loop = false;
  };

  void Assign(const Expr& pattern, const Variations& values);
  Variations Block(const Expr& lambda);
  Found Step(const Binding& binding);
  Found Op(const Expr& value) const;
  Found Branch(const If& branch, const Expr& pattern);
  Found Loop(const While& loop);
  Found List(IntrinsicId id, const Expr& argument) const;
  Found Apart(const Expr& pattern) const;
  void NeedsElementsOf(const std::vector<Expr>& variables);

  ExprMap<Variations> known_;
  absl::flat_hash_set<const Binding*> looped_;
  absl::flat_hash_set<const Binding*> ends_;
  bool has_changed_ = true;
  // A list of batched arrays cannot be cut into lists for single elements. Once that is needed,
  // every list that varies exists only inside loops.
  bool lists_are_apart_ = false;
};

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_BATCHING_VARIATION_H_
