#include "tensor/storage/spec.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/error.h"

namespace tributary {

bool TensorSpec::is_static() const { return std::ranges::count(dims, kUnknown) == 0; }

int64_t TensorSpec::size() const { return Product(dims); }

TensorSpec TensorSpec::With(Dims new_dims) const {
  const uint8_t depth = ragged_depth < new_dims.size() ? ragged_depth : 0;
  return {dtype, std::move(new_dims), false, depth, secret};
}

std::string TensorSpec::ToString() const {
  const Dims own(dims.begin() + std::min<int>(ragged_depth, rank()), dims.end());
  std::string text = absl::StrCat(dtype, is_scalar() ? "" : tributary::ToString(own));
  for (int i = 0; i < ragged_depth; ++i) text = absl::StrCat("ragged(", text, ")");
  return secret ? absl::StrCat("secret(", text, ")") : text;
}

void CheckValid(const TensorSpec& spec) {
  if (spec.rank() > kMaxRank) {
    throw Error("limit", "an array has at most ", kMaxRank, " dimensions, not ", spec.rank());
  }
  int64_t elements = 1;
  for (const int64_t dim : spec.dims) {
    if (dim < kUnknown) throw Error("shape", "a dimension cannot be ", dim);
    if (dim > 0 && (__builtin_mul_overflow(elements, dim, &elements) || elements > kMaxElements)) {
      throw Error("limit", spec, " is larger than the limit of 2^40 elements");
    }
  }
  for (int axis = 1; axis <= spec.ragged_depth; ++axis) {
    if (axis >= spec.rank() || spec.dims[axis] != kUnknown)
      throw Error("type", "the length of a ragged row cannot be fixed, or left out");
  }
  if (spec.secret && (spec.weak || spec.ragged_depth > 0 || spec.dtype == DType::kString))
    throw Error("type", "a secret is an array of numbers or booleans, not ", spec);
  if (spec.secret && Has16Bits(spec.dtype))
    throw Error("type", "a secret cannot be ", spec.dtype).Help("convert it to float32");
  const bool python_dtype =
      spec.dtype == DType::kBool || spec.dtype == DType::kInt64 || spec.dtype == DType::kFloat64;
  if (spec.weak && !(spec.is_scalar() && python_dtype)) {
    throw Error("type", spec, " cannot be a Python scalar");
  }
}

bool IsAssignable(const TensorSpec& target, const TensorSpec& source) {
  return target.dtype == source.dtype && target.ragged_depth == source.ragged_depth &&
         (target.secret || !source.secret) && (source.weak || !target.weak) &&
         std::ranges::equal(target.dims, source.dims,
                            [](int64_t to, int64_t from) { return to == kUnknown || to == from; });
}

std::optional<TensorSpec> Join(const TensorSpec& a, const TensorSpec& b) {
  if (a.rank() != b.rank() || a.ragged_depth != b.ragged_depth) return std::nullopt;
  TensorSpec joined = a;
  if (a.dtype != b.dtype) {
    if (a.dtype == DType::kString || b.dtype == DType::kString) return std::nullopt;
    joined.dtype = CommonDType(a, b);
    // Only a Python scalar changes its dtype to fit.
    if ((!a.weak && a.dtype != joined.dtype) || (!b.weak && b.dtype != joined.dtype)) {
      return std::nullopt;
    }
  }
  joined.weak = a.weak && b.weak;
  joined.secret = a.secret || b.secret;
  for (int i = 0; i < a.rank(); ++i) {
    if (a.dims[i] != b.dims[i]) joined.dims[i] = kUnknown;
  }
  return joined;
}

DType CommonDType(const TensorSpec& a, const TensorSpec& b) {
  if ((a.dtype == DType::kString) != (b.dtype == DType::kString)) {
    throw Error("type", a, " and ", b, " cannot be combined");
  }
  if (a.weak == b.weak) return PromoteDTypes(a.dtype, b.dtype);
  const DType scalar = a.weak ? a.dtype : b.dtype;
  const DType array = a.weak ? b.dtype : a.dtype;
  if (ClassOf(scalar) <= ClassOf(array)) return array;
  return IsFloating(scalar) ? FloatingDType(array) : scalar;
}

int64_t Product(std::span<const int64_t> dims) {
  int64_t product = 1;
  for (const int64_t dim : dims) {
    if (dim == kUnknown) return kUnknown;
    product *= dim;
  }
  return product;
}

Dims Broadcast(const Dims& a, const Dims& b) {
  Dims result(std::max(a.size(), b.size()));
  for (size_t i = 1; i <= result.size(); ++i) {
    const int64_t x = i <= a.size() ? a[a.size() - i] : 1;
    const int64_t y = i <= b.size() ? b[b.size() - i] : 1;
    const std::optional<int64_t> dim = x == 1 ? y : y == 1 ? x : Unify(x, y);
    if (!dim)
      throw Error("shape", "shapes ", ToString(a), " and ", ToString(b), " do not broadcast");
    result[result.size() - i] = *dim;
  }
  return result;
}

std::optional<int64_t> Unify(int64_t a, int64_t b) {
  if (a == b || a == kUnknown || b == kUnknown) return std::max(a, b);
  return std::nullopt;
}

bool CanUnify(const Dims& a, const Dims& b) {
  return std::ranges::equal(a, b, [](int64_t x, int64_t y) { return Unify(x, y).has_value(); });
}

std::string ToString(const Dims& dims) {
  const auto format = [](std::string* text, int64_t dim) {
    absl::StrAppend(text, dim == kUnknown ? "?" : absl::StrCat(dim));
  };
  return absl::StrCat("[", absl::StrJoin(dims, ",", format), "]");
}

int NormalAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    throw Error("shape", "axis ", axis, " is out of range for an array of rank ", rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace tributary
