#include "data/idx.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/file_content.h"
#include "data/table.h"

namespace tributary {
namespace {

// The file is two zero bytes, a type code, a rank, 32 bits for each dimension, and the values.
constexpr size_t kMagicBytes = 4;
constexpr size_t kDimBytes = 4;

template <typename T>
T BigEndian(const char* bytes) {
  std::array<char, sizeof(T)> copy;
  std::copy_n(bytes, sizeof(T), copy.begin());
  if constexpr (std::endian::native == std::endian::little) std::ranges::reverse(copy);
  return std::bit_cast<T>(copy);
}

template <typename T>
bool HoldsExactly(double value) {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_floating_point_v<T>) {
    return !std::isfinite(value) ||
           (std::abs(value) <= Limits::max() && static_cast<T>(value) == value);
  } else {
    return value >= static_cast<double>(Limits::min()) &&
           value < static_cast<double>(Limits::max()) + 1 &&
           static_cast<double>(static_cast<T>(value)) == value;
  }
}

template <typename Stored>
absl::StatusOr<Tensor> Convert(std::string_view body, const Dims& dims, const Field& field) {
  int64_t bytes = sizeof(Stored);
  const bool overflows = std::ranges::any_of(
      dims, [&](int64_t dim) { return __builtin_mul_overflow(bytes, dim, &bytes); });
  if (overflows || bytes != body.size()) {
    return Refused("the header promises ", ToString(dims), " values of ",
                   Count(sizeof(Stored), "byte"), ", but ", Count(body.size(), "byte"),
                   " follow it; the file is cut short or damaged");
  }
  const Dims row(dims.begin() + 1, dims.end());
  int64_t width = 1;
  for (const int64_t dim : row) {
    if (dim == 0 || __builtin_mul_overflow(width, dim, &width) || width > kMaxElements) {
      return Refused("the header gives a row the impossible shape ", ToString(row));
    }
  }
  TRIB_ASSIGN_OR_RETURN(Dims fitted, FitRows(field, dims[0], row));
  return VisitDType(field.spec.dtype, [&]<typename T>() -> absl::StatusOr<Tensor> {
    if constexpr (std::is_arithmetic_v<T>) {
      Tensor array = Tensor::Allocate({field.spec.dtype, std::move(fitted)});
      const std::span<T> out(array.mutable_data<T>(), array.size());
      for (size_t i = 0; i < out.size(); ++i) {
        // A double holds every stored type exactly.
        const double value = BigEndian<Stored>(body.data() + i * sizeof(Stored));
        if (!HoldsExactly<T>(value)) {
          return Refused("row ", i / width + 1, " has the value ", LabelText(value), ", which the ",
                         field.spec.dtype, " of field '", field.name, "' cannot hold exactly");
        }
        out[i] = static_cast<T>(value);
      }
      return array;
    } else {
      return Refused("field '", field.name, "' is a string, but IDX files hold numbers");
    }
  });
}

absl::StatusOr<Tensor> Decode(std::string_view bytes, const Field& field) {
  if (bytes.size() < kMagicBytes || bytes[0] != 0 || bytes[1] != 0 || bytes[3] == 0) {
    return Refused("not an IDX file");
  }
  Dims dims(static_cast<uint8_t>(bytes[3]));
  const size_t header = kMagicBytes + kDimBytes * dims.size();
  if (bytes.size() < header) return Refused("the file is cut short inside its header");
  for (size_t i = 0; i < dims.size(); ++i) {
    dims[i] = BigEndian<uint32_t>(bytes.data() + kMagicBytes + kDimBytes * i);
  }
  const std::string_view body = bytes.substr(header);
  switch (bytes[2]) {
    case 0x08:
      return Convert<uint8_t>(body, dims, field);
    case 0x09:
      return Convert<int8_t>(body, dims, field);
    case 0x0B:
      return Convert<int16_t>(body, dims, field);
    case 0x0C:
      return Convert<int32_t>(body, dims, field);
    case 0x0D:
      return Convert<float>(body, dims, field);
    case 0x0E:
      return Convert<double>(body, dims, field);
    default:
      return Refused("not an IDX file: its type code is unknown");
  }
}

}  // namespace

absl::StatusOr<Tensor> ReadIdx(const std::filesystem::path& path, const Field& field) {
  TRIB_ASSIGN_OR_RETURN(const std::string bytes, ReadBytes(path));
  absl::StatusOr<Tensor> array = Decode(bytes, field);
  if (!array.ok()) return Annotate(array.status(), path.string());
  return array;
}

}  // namespace tributary
