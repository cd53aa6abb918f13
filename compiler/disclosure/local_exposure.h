#ifndef TRIBUTARY_COMPILER_DISCLOSURE_LOCAL_EXPOSURE_H_
#define TRIBUTARY_COMPILER_DISCLOSURE_LOCAL_EXPOSURE_H_

#include <cstdint>
#include <vector>

#include "compiler/disclosure/exposure.h"
#include "compiler/ir/analysis.h"

namespace tributary::ir {

// One for each leaf of a value. A placed value has one for each leaf of its member.
using Exposures = std::vector<Exposure>;

// Returns the types of those leaves.
std::vector<Type> ArrayTypes(const Type& type);

// Joins `more` into `known`, leaf by leaf. Returns whether any changed.
bool JoinEach(Exposures& known, const Exposures& more);
// Joins all the leaves, and the elements of those that are lists.
Exposure JoinAll(const Exposures& leaves);

// Holds the exposure of each variable, and follows it through local code.
class LocalExposure {
 public:
  // A slice of fewer than `few` rows counts as picked.
  explicit LocalExposure(int64_t few) : few_(few) {}

  // `atom` is made of variables, constants and structs. An unassigned variable is public.
  Exposures Of(const Expr& atom) const;
  Exposure OfFreeVariables(const Expr& expr) const;
  void Assign(const Expr& pattern, Exposures values);

  // Returns the exposure of a local function's result.
  Exposures Apply(const Expr& function, const Exposures& argument);

 private:
  Exposures Run(const Expr& lambda, const Exposures& argument);
  Exposures Step(const Expr& value);
  Exposures Primitive(const Expr& value);
  Exposures Branch(const If& branch);
  Exposures Loop(const While& loop);
  Exposures Intrinsic(const Expr& call);

  const int64_t few_;
  ExprMap<Exposures> known_;
  ExprMap<Expr> inlined_;           // By function.
  ExprMap<Exposures> loop_states_;  // By the loop's body.
  int open_loops_ = 0;
};

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_DISCLOSURE_LOCAL_EXPOSURE_H_
