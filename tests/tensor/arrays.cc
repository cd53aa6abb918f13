#include "tests/tensor/arrays.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "base/random.h"

namespace tributary {
namespace {

double Element(const Tensor& x, int64_t offset) {
  return VisitDType(x.dtype(), [&]<typename T>() -> double {
    if constexpr (std::is_arithmetic_v<Computed<T>>) {
      return static_cast<double>(x.data<T>()[offset]);
    } else {
      return std::stod(x.data<T>()[offset]);
    }
  });
}

testing::AssertionResult Compare(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.spec() != expected.spec()) {
    return testing::AssertionFailure()
           << "got " << (actual.weak() ? "weak " : "") << actual.spec().ToString() << ", expected "
           << (expected.weak() ? "weak " : "") << expected.spec().ToString();
  }
  if (!IsFloating(actual.dtype()) && Identical(actual, expected))
    return testing::AssertionSuccess();
  for (int64_t i = 0; i < actual.size(); ++i) {
    const double a = Element(actual, i);
    const double e = Element(expected, i);
    const bool fits = std::isnan(e) ? std::isnan(a)
                      : tolerance == 0 || std::isinf(e)
                          ? a == e && std::signbit(a) == std::signbit(e)
                          : std::abs(a - e) <= tolerance * std::max(1.0, std::abs(e));
    if (!fits) {
      return testing::AssertionFailure() << absl::StrFormat(
                 "element %d of %v is %.17g, expected %.17g", i, actual.spec(), a, e);
    }
  }
  if (IsFloating(actual.dtype())) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the elements differ beyond a double's precision";
}

}  // namespace

Tensor Array(DType dtype, const Dims& dims, const std::vector<double>& values) {
  return Tabulate(dtype, dims, [&](const Dims& index) { return values.at(Offset(dims, index)); });
}

Tensor Vector(DType dtype, const std::vector<double>& values) {
  return Array(dtype, {std::ssize(values)}, values);
}

Tensor Tabulate(DType dtype, const Dims& dims, const std::function<double(const Dims&)>& element) {
  Tensor x = Tensor::Allocate({dtype, dims});
  VisitDType(dtype, [&]<typename T>() {
    T* next = x.mutable_data<T>();
    ForEachIndex(dims, [&](const Dims& index) {
      const double value = element(index);
      if constexpr (std::is_same_v<T, std::string>) {
        // Too long to be stored in place, so that copying its bytes would be caught.
        *next++ = absl::StrFormat("%024.3f", value);
      } else if constexpr (std::is_integral_v<T>) {
        *next++ = static_cast<T>(static_cast<int64_t>(value));
      } else {
        *next++ = static_cast<T>(value);
      }
    });
  });
  return x;
}

Tensor Counting(DType dtype, const Dims& dims) {
  return Tabulate(dtype, dims, [&](const Dims& index) { return Offset(dims, index); });
}

Tensor Noise(DType dtype, const Dims& dims, uint64_t seed, double low, double high) {
  RandomStream stream(seed);
  return Tabulate(dtype, dims, [&](const Dims&) { return low + (high - low) * stream.Uniform(); });
}

Tensor Digits(DType dtype, const Dims& dims, uint64_t seed) {
  RandomStream stream(seed);
  return Tabulate(dtype, dims, [&](const Dims&) { return stream.Below(8); });
}

void ForEachIndex(const Dims& dims, const std::function<void(const Dims&)>& visit) {
  Dims index(dims.size(), 0);
  for (int64_t left = Product(dims); left > 0; --left) {
    visit(index);
    for (size_t i = dims.size(); i-- > 0;) {
      if (++index[i] < dims[i]) break;
      index[i] = 0;
    }
  }
}

int64_t Offset(const Dims& dims, const Dims& index) {
  int64_t offset = 0;
  for (size_t i = 0; i < dims.size(); ++i) {
    offset = offset * dims[i] + (dims[i] == 1 ? 0 : index[index.size() - dims.size() + i]);
  }
  return offset;
}

double At(const Tensor& x, const Dims& index) { return Element(x, Offset(x.dims(), index)); }

std::vector<double> Values(const Tensor& x) {
  std::vector<double> values(x.size());
  for (int64_t i = 0; i < x.size(); ++i) values[i] = Element(x, i);
  return values;
}

testing::AssertionResult Same(const Tensor& actual, const Tensor& expected) {
  return Compare(actual, expected, 0);
}

testing::AssertionResult Close(const Tensor& actual, const Tensor& expected) {
  return Compare(actual, expected, actual.dtype() == kF32 ? 4e-6 : 1e-14);
}

}  // namespace tributary
