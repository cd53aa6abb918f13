#ifndef TRIBUTARY_TENSOR_STORAGE_SPEC_H_
#define TRIBUTARY_TENSOR_STORAGE_SPEC_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "tensor/storage/dtype.h"

namespace tributary {

using Dims = absl::InlinedVector<int64_t, 4>;

// Arguments of ops, which callers write as `1` or `{0, 1}`.
// NOLINTBEGIN(google-explicit-constructor)
struct Ints : Dims {
  Ints() = default;
  Ints(int64_t one) : Dims({one}) {}
  Ints(std::initializer_list<int64_t> all) : Dims(all) {}
  Ints(Dims all) : Dims(std::move(all)) {}
};

struct OptionalInts : std::optional<Dims> {
  OptionalInts() = default;
  OptionalInts(std::nullopt_t /*none*/) {}
  OptionalInts(int64_t one) : optional(Dims({one})) {}
  OptionalInts(std::initializer_list<int64_t> all) : optional(Dims(all)) {}
  OptionalInts(Dims all) : optional(std::move(all)) {}
  OptionalInts(std::optional<Dims> all) : optional(std::move(all)) {}
};
// NOLINTEND(google-explicit-constructor)

// The axes of a reduction. Giving none means all axes.
using Axes = OptionalInts;

// A dimension that is known only when the program runs. Printed as `?`.
inline constexpr int64_t kUnknown = -1;

inline constexpr int kMaxRank = 12;
inline constexpr int64_t kMaxElements = int64_t{1} << 40;

// All that is known of a tensor without its elements.
struct TensorSpec {
  DType dtype = DType::kFloat32;
  Dims dims;
  // A Python scalar: it takes the dtype of the array that it meets, and its arithmetic fails
  // where Python's would. Only scalars of bool, int64 and float64 are weak.
  bool weak = false;
  // How many dimensions, after the first, differ from row to row. Each of those is kUnknown.
  uint8_t ragged_depth = 0;
  bool secret = false;

  int rank() const { return static_cast<int>(dims.size()); }
  bool is_scalar() const { return dims.empty(); }
  bool is_static() const;
  // The number of elements, or kUnknown unless is_static().
  int64_t size() const;

  // The same dtype with other dimensions. The result is never weak.
  TensorSpec With(Dims new_dims) const;

  // `float32[?,3]`, or `ragged(float32[?,3])` for a batch of such rows.
  std::string ToString() const;

  bool operator==(const TensorSpec&) const = default;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const TensorSpec& spec) {
    sink.Append(spec.ToString());
  }
};

// Throws unless the rank, the dimensions and the flags are possible and within the limits.
void CheckValid(const TensorSpec& spec);

// Whether every tensor of `source` is one of `target`. A Python scalar may stand for an array of
// rank zero.
bool IsAssignable(const TensorSpec& target, const TensorSpec& source);

// What a variable holds after two paths meet, if anything: weak joins to strong, public to secret,
// and unequal dimensions to unknown.
std::optional<TensorSpec> Join(const TensorSpec& a, const TensorSpec& b);

// The dtype in which `a` and `b` are combined. Throws if only one is a string.
DType CommonDType(const TensorSpec& a, const TensorSpec& b);

// Returns kUnknown if any factor is unknown.
int64_t Product(std::span<const int64_t> dims);

// NumPy's broadcasting. Throws if the shapes can never meet.
Dims Broadcast(const Dims& a, const Dims& b);

// Merges two dimensions that must be equal, preferring a known one. Returns nothing if they differ.
std::optional<int64_t> Unify(int64_t a, int64_t b);
// Whether two shapes can be equal.
bool CanUnify(const Dims& a, const Dims& b);

// Formats dimensions as in `[?,3]`.
std::string ToString(const Dims& dims);

// Maps a negative axis to its place from the front. Throws if it is outside `rank`.
int NormalAxis(int64_t axis, int rank);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_STORAGE_SPEC_H_
