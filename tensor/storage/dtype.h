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

// In order of promotion: of two numeric dtypes, the later holds the result.
enum class DType : uint8_t { kBool, kUint8, kInt32, kInt64, kFloat32, kFloat64, kString };

inline constexpr std::array kAllDTypes = {DType::kBool,  DType::kUint8,   DType::kInt32,
                                          DType::kInt64, DType::kFloat32, DType::kFloat64,
                                          DType::kString};

std::string_view Name(DType dtype);
std::optional<DType> DTypeNamed(std::string_view name);

constexpr bool IsFloating(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat64;
}
constexpr bool IsInteger(DType dtype) { return dtype >= DType::kUint8 && dtype <= DType::kInt64; }
constexpr bool IsNumeric(DType dtype) { return IsInteger(dtype) || IsFloating(dtype); }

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
    case DType::kFloat32:
      return visitor.template operator()<float>();
    case DType::kFloat64:
      return visitor.template operator()<double>();
    case DType::kString:
      break;
  }
  return visitor.template operator()<std::string>();
}

// It does not compile for a type that has none.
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
