#ifndef TRIBUTARY_COMPILER_IR_INTRINSICS_H_
#define TRIBUTARY_COMPILER_IR_INTRINSICS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "compiler/ir/type.h"

namespace tributary::ir {

class Expr;

// The operations that the runtime provides beyond tensor ops. In the signatures, S is @SERVER, C is
// @CLIENTS, and L is a sequence or a stack.
//
// Each has one row in the table in intrinsics.cc. Compiled programs store an intrinsic by its name,
// so the order here has no meaning.
enum class IntrinsicId : uint8_t {
  kBroadcast,       // T S -> T C
  kMap,             // <(T -> U),{T}C> -> {U}C, and the same at S
  kZip,             // Nested structs of values at one placement -> those structs, placed
  kValueAtServer,   // T -> T S
  kValueAtClients,  // T -> T C
  kEvalAtServer,    // ( -> T) -> T S
  kEvalAtClients,   // ( -> T) -> {T}C
  kGroupTotals,     // See compiler/ir/group_totals.h.
  kCells,           // See compiler/ir/cells.h.
  kShare,           // From here to kPublic, see compiler/ir/secrets.h.
  kShareOf,
  kShareAll,
  kJointly,
  kOpen,
  kRevealTo,
  kRevealToClient,
  kPublish,
  kPublic,
  kMask,  // For masks, kSecureSum and kPrivate*, see compiler/ir/protection.h.
  kUnmask,
  kAggregate,     // <{T}C,U,(<U,T> -> U),(<U,U> -> U),(U -> R)> -> R S
  kSum,           // {T}C -> T S
  kMin,           // {T}C -> T S
  kMax,           // {T}C -> T S
  kMean,          // {T}C -> T S, with integers as float64
  kWeightedMean,  // <{T}C,{W}C> -> T S
  kSecureSum,
  kReveal,      // secret(T) -> T S
  kSubrounds,   // <( -> U S),(<U,U> -> R)> -> R S: runs on each slice, and merges in order
  kPush,        // <L(T),T> -> L(T), with the new element first
  kPop,         // <L(T),T> -> <T,L(T)>: the first element, or the given one if it is empty
  kLength,      // L(T) -> int
  kPrint,       // string -> <>
  kFail,        // string -> <>
  kCustom,      // See compiler/ir/custom_call.h.
  kCheckpoint,  // See compiler/ir/checkpoint.h.
  kPrivateSum,
  kPrivateContribution,
  kPrivateNoise,
};

// The facts that passes know about an intrinsic. A row of the table combines them with `|`.
namespace trait {
// A call must run even if nothing uses its result.
inline constexpr uint32_t kHasEffect = 1 << 0;
// It is federated, and executors run it. The splitter rewrites the other federated intrinsics, and
// the verifier refuses a stage that still calls one.
inline constexpr uint32_t kRunsInStage = 1 << 1;
// Its result is ready only after a pass over the clients, so it ends a stage. Sums and means lack
// this trait because they are lowered to kAggregate before stages are formed.
inline constexpr uint32_t kEndsStage = 1 << 2;
// It needs the whole cohort, so the parts of a tb.mergeable, which see one slice, cannot call it.
inline constexpr uint32_t kSpansCohort = 1 << 3;
// All the parties of a stage run it together, through their channels.
inline constexpr uint32_t kJoint = 1 << 4;
// It turns a plain value into a secret.
inline constexpr uint32_t kSharing = 1 << 5;
// It reveals a secret to one party.
inline constexpr uint32_t kDelivery = 1 << 6;
// The functions in its argument may compute on secrets.
inline constexpr uint32_t kTakesSecretCode = 1 << 7;
// It is a part of a differentially private sum.
inline constexpr uint32_t kPrivate = 1 << 8;
}  // namespace trait

struct IntrinsicInfo {
  IntrinsicId id;
  // Compiled programs store this name, so it must never change.
  std::string_view name;
  // The typing rule. It throws an Error on an argument that the intrinsic does not take.
  Type (*result)(const Type& argument);
  uint32_t traits = 0;
  // Reads the part of a call's argument that must be a literal, and throws if it is not one. This
  // is null if the intrinsic has no such part.
  int64_t (*literal)(const Expr& argument) = nullptr;
};

std::span<const IntrinsicInfo> Intrinsics();
const IntrinsicInfo& Info(IntrinsicId id);
std::optional<IntrinsicId> IntrinsicNamed(std::string_view name);

// These take the result of CalledIntrinsic, and are false if there is no intrinsic.
inline bool HasTrait(std::optional<IntrinsicId> id, uint32_t wanted) {
  return id && (Info(*id).traits & wanted) != 0;
}
inline bool IsJoint(std::optional<IntrinsicId> id) { return HasTrait(id, trait::kJoint); }
inline bool IsSharing(std::optional<IntrinsicId> id) { return HasTrait(id, trait::kSharing); }
inline bool IsDelivery(std::optional<IntrinsicId> id) { return HasTrait(id, trait::kDelivery); }
inline bool IsPrivate(std::optional<IntrinsicId> id) { return HasTrait(id, trait::kPrivate); }

// Returns the elements of `argument`. Throws unless it is a struct of `count` elements.
std::span<const Type> ArgumentParts(const Type& argument, size_t count);

// Throws unless a function of type `merge` can fold any number of partials. Returns the type of the
// folded result.
Type CheckMergeFolds(const Type& merge, const Type& partial);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_INTRINSICS_H_
