#ifndef TRIBUTARY_TENSOR_STORAGE_DTYPE_H_
#define TRIBUTARY_TENSOR_STORAGE_DTYPE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace tributary {

// The values only index kDTypeTraits. Classes, promotion and stored numbers come from that table.
enum class DType : uint8_t {
  kBool,
  kUint8,
  kInt32,
  kInt64,
  kBFloat16,
  kFloat16,
  kFloat32,
  kFloat64,
  kString
};

// The elements of the two 16-bit floating dtypes. Kernels only move and convert them. Arithmetic on
// them is done in float32, and the result is rounded.
using BFloat16 = __bf16;
using Float16 = _Float16;
template <typename T>
concept Float16Bits = std::is_same_v<T, BFloat16> || std::is_same_v<T, Float16>;
// The type in which to compute with, or to print, an element of type T.
template <typename T>
using Computed = std::conditional_t<Float16Bits<T>, float, T>;

// A Python scalar changes the dtype of an array only if its own class comes later in this order.
enum class DTypeClass : uint8_t { kBool, kInteger, kFloating, kString };

struct DTypeTraits {
  DType dtype;
  std::string_view name;
  DTypeClass dtype_class;
  // The next dtype up in the promotion lattice, or the dtype itself at the top. Integers also lie
  // below the 16-bit floats.
  DType promotes_to;
  // The dtype of a quotient or a root. Counts are int64, and float32 would round them from 2^24 on.
  DType floating;
  // The dtype's number in stored programs and messages, as in proto/program.proto. It never
  // changes.
  int stored_number;
};

inline constexpr auto kDTypeTraits = [] {
  using enum DType;
  return std::to_array<DTypeTraits>({
      {kBool, "bool", DTypeClass::kBool, kUint8, kFloat32, 1},
      {kUint8, "uint8", DTypeClass::kInteger, kInt32, kFloat32, 2},
      {kInt32, "int32", DTypeClass::kInteger, kInt64, kFloat32, 3},
      {kInt64, "int64", DTypeClass::kInteger, kFloat32, kFloat64, 4},
      {kBFloat16, "bfloat16", DTypeClass::kFloating, kFloat32, kBFloat16, 8},
      {kFloat16, "float16", DTypeClass::kFloating, kFloat32, kFloat16, 9},
      {kFloat32, "float32", DTypeClass::kFloating, kFloat64, kFloat32, 5},
      {kFloat64, "float64", DTypeClass::kFloating, kFloat64, kFloat64, 6},
      {kString, "string", DTypeClass::kString, kString, kString, 7},
  });
}();

inline constexpr auto kAllDTypes = [] {
  std::array<DType, kDTypeTraits.size()> all{};
  for (size_t i = 0; i < all.size(); ++i) all[i] = kDTypeTraits[i].dtype;
  return all;
}();

constexpr const DTypeTraits& TraitsOf(DType dtype) {
  return kDTypeTraits[static_cast<size_t>(dtype)];
}

constexpr std::string_view Name(DType dtype) { return TraitsOf(dtype).name; }
std::optional<DType> DTypeNamed(std::string_view name);

constexpr int StoredNumber(DType dtype) { return TraitsOf(dtype).stored_number; }
std::optional<DType> DTypeStoredAs(int64_t number);

constexpr DTypeClass ClassOf(DType dtype) { return TraitsOf(dtype).dtype_class; }
constexpr bool IsFloating(DType dtype) { return ClassOf(dtype) == DTypeClass::kFloating; }
constexpr bool IsInteger(DType dtype) { return ClassOf(dtype) == DTypeClass::kInteger; }
constexpr bool IsIntegerOrBool(DType dtype) { return IsInteger(dtype) || dtype == DType::kBool; }
constexpr bool IsNumeric(DType dtype) { return IsInteger(dtype) || IsFloating(dtype); }

constexpr bool Has16Bits(DType dtype) {
  return dtype == DType::kBFloat16 || dtype == DType::kFloat16;
}
// The dtype in which arithmetic on elements of `dtype` is done.
constexpr DType ComputedDType(DType dtype) { return Has16Bits(dtype) ? DType::kFloat32 : dtype; }

struct FloatLimits {
  double max;
  double epsilon;
  double smallest_normal;
};
// Requires a floating dtype.
FloatLimits LimitsOf(DType dtype);

constexpr DType FloatingDType(DType dtype) { return TraitsOf(dtype).floating; }

// Whether `to` is `from`, or lies above it in the promotion lattice.
bool PromotesTo(DType from, DType to);
// The lowest dtype that both promote to. Requires that both are strings or that neither is.
DType PromoteDTypes(DType a, DType b);

// Calls `visitor.template operator()<T>()` with the C++ type of one element.
template <typename Visitor>
constexpr decltype(auto) VisitDType(DType dtype, Visitor&& visitor) {
  switch (dtype) {
    case DType::kBool:
      return visitor.template operator()<bool>();
    case DType::kUint8:
      return visitor.template operator()<uint8_t>();
    case DType::kInt32:
      return visitor.template operator()<int32_t>();
    case DType::kInt64:
      return visitor.template operator()<int64_t>();
    case DType::kBFloat16:
      return visitor.template operator()<BFloat16>();
    case DType::kFloat16:
      return visitor.template operator()<Float16>();
    case DType::kFloat32:
      return visitor.template operator()<float>();
    case DType::kFloat64:
      return visitor.template operator()<double>();
    case DType::kString:
      break;
  }
  return visitor.template operator()<std::string>();
}

// The dtype whose elements are of type T. It does not compile if there is no such dtype.
template <typename T>
consteval DType DTypeOf() {
  for (const DType dtype : kAllDTypes) {
    if (VisitDType(dtype, []<typename U>() { return std::is_same_v<T, U>; })) return dtype;
  }
  __builtin_unreachable();
}

// Bytes of one element in memory.
constexpr size_t Width(DType dtype) {
  return VisitDType(dtype, []<typename T>() { return sizeof(T); });
}

template <typename Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(Name(dtype));
}

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_STORAGE_DTYPE_H_
