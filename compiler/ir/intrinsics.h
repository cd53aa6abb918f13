#ifndef TRIBUTARY_COMPILER_IR_INTRINSICS_H_
#define TRIBUTARY_COMPILER_IR_INTRINSICS_H_

#include <optional>
#include <string_view>

#include "compiler/ir/type.h"

namespace tributary::ir {

// What the runtime provides beyond tensor ops. S is @SERVER, C is @CLIENTS, and L is a sequence or
// a stack.
//
// The order matters: the predicates below are ranges, and a stage may hold no federated intrinsic
// that comes after kAggregate.
enum class IntrinsicId : uint8_t {
  kBroadcast,       // T S -> T C
  kMap,             // <(T -> U),{T}C> -> {U}C, and the same at S
  kZip,             // Nested structs of values at one placement -> those structs, placed
  kValueAtServer,   // T -> T S
  kValueAtClients,  // T -> T C
  kEvalAtServer,    // ( -> T) -> T S
  kEvalAtClients,   // ( -> T) -> {T}C
  kGroupTotals,     // See compiler/ir/group_totals.h.
  kShare,           // For these, down to kPublic, see compiler/ir/secrets.h.
  kShareOf,
  kShareAll,
  kJointly,
  kOpen,
  kRevealTo,
  kRevealToClient,
  kPublish,
  kPublic,
  kMask,  // For these two, kSecureSum and the private ones, see compiler/ir/protection.h.
  kUnmask,
  kAggregate,     // <{T}C,U,(<U,T> -> U),(<U,U> -> U),(U -> R)> -> R S
  kSum,           // {T}C -> T S
  kMin,           // {T}C -> T S
  kMax,           // {T}C -> T S
  kMean,          // {T}C -> T S, with integers as float64
  kWeightedMean,  // <{T}C,{W}C> -> T S
  kSecureSum,
  kReveal,     // secret(T) -> T S
  kSubrounds,  // <( -> U S),(<U,U> -> R)> -> R S: runs on each slice, and merges in order
  kPush,       // <L(T),T> -> L(T), with the new element first
  kPop,        // <L(T),T> -> <T,L(T)>: the first element, or the given one if it is empty
  kLength,     // L(T) -> int
  kPrint,      // string -> <>
  kFail,       // string -> <>
  kCustom,     // See compiler/ir/custom_call.h.
  kPrivateSum,
  kPrivateContribution,
  kPrivateNoise,
};

struct IntrinsicInfo {
  std::string_view name;  // Stored in compiled programs.
  // Throws an Error on an argument that the intrinsic does not take.
  Type (*result)(const Type& argument);
  bool has_effect = false;
};

// Whether all the parties of a stage do it together, through their channels.
inline bool IsJoint(std::optional<IntrinsicId> id) {
  return id >= IntrinsicId::kShare && id <= IntrinsicId::kRevealToClient;
}

inline bool IsSharing(std::optional<IntrinsicId> id) {
  return id >= IntrinsicId::kShare && id <= IntrinsicId::kShareAll;
}
// A reveal to one party.
inline bool IsDelivery(std::optional<IntrinsicId> id) {
  return id == IntrinsicId::kRevealTo || id == IntrinsicId::kRevealToClient;
}

inline bool IsPrivate(std::optional<IntrinsicId> id) {
  return id >= IntrinsicId::kPrivateSum && id <= IntrinsicId::kPrivateNoise;
}

const IntrinsicInfo& Info(IntrinsicId id);
std::optional<IntrinsicId> IntrinsicNamed(std::string_view name);

// Throws unless `argument` is a struct of `count` elements.
std::span<const Type> ArgumentParts(const Type& argument, size_t count);

// The rules that let `merge` fold any number of partials. Returns its result type.
Type CheckMergeFolds(const Type& merge, const Type& partial);

}  // namespace tributary::ir

#endif  // TRIBUTARY_COMPILER_IR_INTRINSICS_H_
