#include "tensor/cpu/linalg/decomposition.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/error.h"

namespace tributary {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
// Jacobi's methods converge quadratically, so only a matrix that is not finite takes this many.
constexpr int kMaxSweeps = 60;

// Row-major, in scratch memory.
struct Matrix {
  double* operator[](int64_t row) const { return data + row * columns; }
  int64_t size() const { return rows * columns; }
  Matrix Rows(int64_t first, int64_t count) const { return {(*this)[first], count, columns}; }

  void Assign(const Matrix& other) const { std::copy_n(other.data, size(), data); }
  void SetIdentity() const {
    std::fill_n(data, size(), 0.0);
    for (int64_t i = 0; i < std::min(rows, columns); ++i) (*this)[i][i] = 1;
  }
  void SwapRows(int64_t a, int64_t b) const {
    if (a != b) std::swap_ranges((*this)[a], (*this)[a + 1], (*this)[b]);
  }
  void SwapColumns(int64_t a, int64_t b) const {
    for (int64_t i = 0; i < rows; ++i) std::swap((*this)[i][a], (*this)[i][b]);
  }
  void SubtractRow(int64_t target, double factor, int64_t source, int64_t first = 0) const {
    for (int64_t j = first; j < columns; ++j) (*this)[target][j] -= factor * (*this)[source][j];
  }
  double DotColumns(int64_t a, int64_t b, int64_t first = 0) const {
    double total = 0;
    for (int64_t i = first; i < rows; ++i) total += (*this)[i][a] * (*this)[i][b];
    return total;
  }
  void Symmetrize() const {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < i; ++j)
        (*this)[i][j] = (*this)[j][i] = std::midpoint((*this)[i][j], (*this)[j][i]);
    }
  }
  // Scales by a power of two, so that squares neither overflow nor vanish. Returns the inverse.
  double Normalize() const {
    double largest = 0;
    for (int64_t i = 0; i < size(); ++i) largest = std::max(largest, std::abs(data[i]));
    const int exponent = largest > 0 && std::isfinite(largest) ? std::ilogb(largest) : 0;
    for (int64_t i = 0; i < size(); ++i) data[i] = std::ldexp(data[i], -exponent);
    return std::ldexp(1.0, exponent);
  }

  double* data;
  int64_t rows;
  int64_t columns;
};

// Calls `compute(first operand, last operand, result)` on copies of each matrix of the batch.
Kernel ForEachMatrix(const OpSite& site,
                     void (*compute)(const Matrix&, const Matrix&, const Matrix&)) {
  const Dims& dims = site.dims(0);
  const int64_t batch = Product(std::span(dims).first(dims.size() - 2));
  const auto shape = [](const Dims& of) { return Matrix{nullptr, of.end()[-2], of.back()}; };
  const Matrix first = shape(dims);
  const Matrix last = shape(site.operands.back().dims);
  const Matrix result =
      site.result.dims.size() < dims.size() ? Matrix{nullptr, 1, 1} : shape(site.result.dims);
  const auto make = [&]<typename T>() -> Kernel {
    return {[=, last_operand = site.operands.size() - 1](const Buffers& buffers) {
              Matrix a = first, b = last, out = result;
              a.data = reinterpret_cast<double*>(buffers.scratch);
              b.data = a.data + a.size();
              out.data = b.data + b.size();
              for (int64_t i = 0; i < batch; ++i) {
                std::copy_n(buffers.in<T>(0) + i * a.size(), a.size(), a.data);
                std::copy_n(buffers.in<T>(last_operand) + i * b.size(), b.size(), b.data);
                compute(a, b, out);
                std::copy_n(out.data, out.size(), buffers.out<T>() + i * out.size());
              }
            },
            (first.size() + last.size() + result.size()) * sizeof(double)};
  };
  return site.result.dtype == DType::kFloat32 ? make.operator()<float>()
                                              : make.operator()<double>();
}

// Makes `a` upper triangular, and does the same to the rows of `b`. Returns the determinant's sign.
double Eliminate(const Matrix& a, const Matrix& b) {
  double sign = 1;
  for (int64_t k = 0; k < a.rows; ++k) {
    int64_t pivot = k;
    for (int64_t i = k; i < a.rows; ++i) {
      if (std::abs(a[i][k]) > std::abs(a[pivot][k]) || std::isnan(a[i][k])) pivot = i;
    }
    if (a[pivot][k] == 0) return 0;
    a.SwapRows(k, pivot);
    b.SwapRows(k, pivot);
    if (std::isnan(a[k][k])) sign = a[k][k];
    if ((pivot != k) != (a[k][k] < 0)) sign = -sign;
    for (int64_t i = k + 1; i < a.rows; ++i) {
      const double factor = a[i][k] / a[k][k];
      if (factor == 0) continue;
      a.SubtractRow(i, factor, k, k);
      b.SubtractRow(i, factor, k);
    }
  }
  return sign;
}

void Solve(const Matrix& a, const Matrix& b, const Matrix& x) {
  x.Assign(b);
  if (Eliminate(a, x) == 0) throw Error("value", "the matrix is singular");
  for (int64_t i = a.rows; i-- > 0;) {
    for (int64_t k = i + 1; k < a.rows; ++k) x.SubtractRow(i, a[i][k], k);
    for (int64_t j = 0; j < x.columns; ++j) x[i][j] /= a[i][i];
  }
}

template <DeterminantPart kPart>
void Determinant(const Matrix& a, const Matrix& /*copy*/, const Matrix& out) {
  const double sign = Eliminate(a, {a.data, a.rows, 0});
  double& result = *out.data =
      kPart == DeterminantPart::kLogarithm ? std::log(std::abs(sign)) : sign;
  for (int64_t i = 0; i < a.rows && sign != 0; ++i) {
    if (kPart == DeterminantPart::kValue) result *= std::abs(a[i][i]);
    if (kPart == DeterminantPart::kLogarithm) result += std::log(std::abs(a[i][i]));
  }
}

void Cholesky(const Matrix& a, const Matrix& /*copy*/, const Matrix& lower) {
  a.Symmetrize();
  std::fill_n(lower.data, lower.size(), 0.0);
  for (int64_t i = 0; i < a.rows; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      const double rest = a[i][j] - std::inner_product(lower[i], lower[i] + j, lower[j], 0.0);
      if (i == j && rest <= 0) throw Error("value", "the matrix is not positive definite");
      lower[i][j] = i == j ? std::sqrt(rest) : rest / lower[j][j];
    }
  }
}

// The rotation that makes the symmetric matrix [[first, off], [off, second]] diagonal.
struct Rotation {
  Rotation(double first, double off, double second) {
    const double ratio = (second - first) / (2 * off);
    const double tangent = std::copysign(1.0, ratio) / (std::abs(ratio) + std::hypot(1.0, ratio));
    cosine = 1 / std::hypot(1.0, tangent);
    sine = tangent * cosine;
  }
  void Turn(double& x, double& y) const {
    const double turned = cosine * x - sine * y;
    y = sine * x + cosine * y;
    x = turned;
  }
  void TurnColumns(const Matrix& m, int64_t p, int64_t q) const {
    for (int64_t i = 0; i < m.rows; ++i) Turn(m[i][p], m[i][q]);
  }

  double cosine;
  double sine;
};

// Calls `rotate(p, q)` on each pair of columns, until it has returned false for all.
template <typename Rotate>
void Sweep(int64_t columns, const Rotate& rotate) {
  bool changed = true;
  for (int sweep = 0; changed && sweep < kMaxSweeps; ++sweep) {
    changed = false;
    for (int64_t p = 0; p < columns; ++p) {
      for (int64_t q = p + 1; q < columns; ++q) changed |= rotate(p, q);
    }
  }
}

// Orders the columns of `m` by its row `key`, times `direction`.
void SortColumns(const Matrix& m, int64_t key, double direction) {
  for (int64_t j = 0; j < m.columns; ++j) {
    int64_t best = j;
    for (int64_t k = j; k < m.columns; ++k) {
      if (direction * m[key][k] < direction * m[key][best]) best = k;
    }
    m.SwapColumns(j, best);
  }
}

void Eigh(const Matrix& a, const Matrix& /*copy*/, const Matrix& out) {
  const int64_t n = a.rows;
  const Matrix vectors = out.Rows(0, n);
  vectors.SetIdentity();
  a.Symmetrize();
  const double scale = a.Normalize();
  Sweep(n, [&](int64_t p, int64_t q) {
    if (std::abs(a[p][q]) <= kEpsilon * std::sqrt(std::abs(a[p][p] * a[q][q]))) return false;
    const Rotation rotation(a[p][p], a[p][q], a[q][q]);
    rotation.TurnColumns(a, p, q);
    for (int64_t j = 0; j < n; ++j) rotation.Turn(a[p][j], a[q][j]);
    a[p][q] = a[q][p] = 0;
    rotation.TurnColumns(vectors, p, q);
    return true;
  });
  for (int64_t j = 0; j < n; ++j) out[n][j] = a[j][j] * scale;
  SortColumns(out, n, 1);
  // A vector's largest element is positive, so that nearby matrices give nearby vectors.
  for (int64_t j = 0; j < n; ++j) {
    double largest = 0;
    for (int64_t i = 0; i < n; ++i)
      largest = std::abs(out[i][j]) > std::abs(largest) ? out[i][j] : largest;
    for (int64_t i = 0; i < n && largest < 0; ++i) out[i][j] = -out[i][j];
  }
}

// Leaves the reflections in `a`.
void Householder(const Matrix& a, const Matrix& q, const Matrix& r) {
  // Reflects the columns of `m`, from `first` on, in the unit vector below the diagonal of column
  // k.
  const auto reflect = [&a](int64_t k, const Matrix& m, int64_t first) {
    for (int64_t j = first; j < m.columns; ++j) {
      double dot = 0;
      for (int64_t i = k; i < m.rows; ++i) dot += a[i][k] * m[i][j];
      for (int64_t i = k; i < m.rows; ++i) m[i][j] -= 2 * dot * a[i][k];
    }
  };
  std::fill_n(r.data, r.size(), 0.0);
  for (int64_t k = 0; k < a.columns; ++k) {
    const double below = a.DotColumns(k, k, k + 1);
    r[k][k] = below == 0 ? a[k][k] : -std::copysign(std::sqrt(below + a[k][k] * a[k][k]), a[k][k]);
    a[k][k] -= r[k][k];
    const double length = std::sqrt(below + a[k][k] * a[k][k]);
    for (int64_t i = k; i < a.rows; ++i) a[i][k] = length == 0 ? 0 : a[i][k] / length;
    reflect(k, a, k + 1);
    std::copy(a[k] + k + 1, a[k + 1], r[k] + k + 1);
  }
  q.SetIdentity();
  for (int64_t k = a.columns; k-- > 0;) reflect(k, q, k);
}

void Qr(const Matrix& a, const Matrix& /*copy*/, const Matrix& out) {
  const double scale = a.Normalize();
  const Matrix r = out.Rows(a.rows, a.columns);
  Householder(a, out.Rows(0, a.rows), r);
  for (int64_t i = 0; i < r.size(); ++i) r.data[i] *= scale;
}

void Svd(const Matrix& a, const Matrix& spare, const Matrix& out) {
  const Matrix u = out.Rows(0, a.rows);
  const Matrix v = out.Rows(a.rows + 1, a.columns);
  const double scale = a.Normalize();
  u.Assign(a);
  v.SetIdentity();
  Sweep(a.columns, [&](int64_t p, int64_t q) {
    const double first = u.DotColumns(p, p), off = u.DotColumns(p, q), second = u.DotColumns(q, q);
    if (std::abs(off) <= kEpsilon * std::sqrt(first * second) || first * second == 0) return false;
    const Rotation rotation(first, off, second);
    rotation.TurnColumns(u, p, q);
    rotation.TurnColumns(v, p, q);
    return true;
  });
  for (int64_t j = 0; j < a.columns; ++j) out[a.rows][j] = std::sqrt(u.DotColumns(j, j)) * scale;
  SortColumns(out, a.rows, -1);
  // Unlike dividing by the singular values, this also gives unit vectors where those are zero.
  a.Assign(u);
  const Matrix r = spare.Rows(0, a.columns);
  Householder(a, u, r);
  for (int64_t j = 0; j < a.columns; ++j) {
    for (int64_t i = 0; i < a.rows && r[j][j] < 0; ++i) u[i][j] = -u[i][j];
  }
}

}  // namespace

Kernel SolveKernel(const OpSite& site) { return ForEachMatrix(site, Solve); }
Kernel CholeskyKernel(const OpSite& site) { return ForEachMatrix(site, Cholesky); }
Kernel EighKernel(const OpSite& site) { return ForEachMatrix(site, Eigh); }
Kernel QrKernel(const OpSite& site) { return ForEachMatrix(site, Qr); }
Kernel SvdKernel(const OpSite& site) { return ForEachMatrix(site, Svd); }

Kernel DeterminantKernel(DeterminantPart part, const OpSite& site) {
  using enum DeterminantPart;
  return ForEachMatrix(site, part == kValue  ? Determinant<kValue>
                             : part == kSign ? Determinant<kSign>
                                             : Determinant<kLogarithm>);
}

}  // namespace tributary
