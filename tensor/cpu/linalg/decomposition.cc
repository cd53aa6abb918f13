#include "tensor/cpu/linalg/decomposition.h"

#include <cmath>
#include <limits>
#include <numeric>
#include <span>

// Results must not depend on the machine. Eigen would otherwise choose its block sizes, and so the
// order of its sums, by the processor's caches and the number of threads.
#define EIGEN_NO_CPUID
#define EIGEN_DONT_PARALLELIZE

#include "base/error.h"
#include "eigen3/Eigen/Eigenvalues"
#include "eigen3/Eigen/LU"
#include "eigen3/Eigen/QR"
#include "eigen3/Eigen/SVD"

namespace tributary {
namespace {

// Every decomposition works on this one type, which keeps the compile time down. Eigen aligns its
// memory, so the alignment of an operand cannot change the order of a sum either.
using Matrix = Eigen::MatrixXd;

template <typename T>
using RowMajorMap = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// The matrices of one element of a batch. Only solving has a second operand, `b`. The result `out`
// has its final size, and is all NaN until a function writes to it.
struct Problem {
  Matrix a;
  Matrix b;
  Matrix out;
};

template <typename T>
void Load(const T* batch, int64_t index, const Dims& dims, Matrix& matrix) {
  const int64_t rows = dims.end()[-2];
  const int64_t columns = dims.back();
  matrix = RowMajorMap<T>(const_cast<T*>(batch) + index * rows * columns, rows, columns)
               .template cast<double>();
}

template <typename T>
void RunBatch(const OpSite& site, void (*compute)(Problem&), const Buffers& buffers) {
  const Dims& dims = site.dims(0);
  const bool gives_scalars = site.result.dims.size() < dims.size();
  const int64_t rows = gives_scalars ? 1 : site.result.dims.end()[-2];
  const int64_t columns = gives_scalars ? 1 : site.result.dims.back();
  const int64_t batch = site.result.size() / (rows * columns);
  Problem problem;
  for (int64_t i = 0; i < batch; ++i) {
    Load(buffers.in<T>(0), i, dims, problem.a);
    if (site.operands.size() > 1) Load(buffers.in<T>(1), i, site.dims(1), problem.b);
    problem.out.setConstant(rows, columns, kNan);
    if (!problem.a.hasNaN()) compute(problem);
    RowMajorMap<T>(buffers.out<T>() + i * rows * columns, rows, columns) =
        problem.out.template cast<T>();
  }
}

Kernel ForEachMatrix(const OpSite& site, void (*compute)(Problem&)) {
  const auto run = site.result.dtype == DType::kFloat32 ? RunBatch<float> : RunBatch<double>;
  return {[site, compute, run](const Buffers& buffers) { run(site, compute, buffers); }};
}

void Symmetrize(Matrix& a) {
  for (int64_t i = 0; i < a.rows(); ++i) {
    for (int64_t j = 0; j < i; ++j) a(i, j) = a(j, i) = std::midpoint(a(i, j), a(j, i));
  }
}

// Scales `a` by a power of two, so that squares neither overflow nor vanish. Returns the factor
// that undoes this.
double Normalize(Matrix& a) {
  const double largest = a.cwiseAbs().maxCoeff();
  const int exponent = largest > 0 && std::isfinite(largest) ? std::ilogb(largest) : 0;
  for (double& x : std::span(a.data(), a.size())) x = std::ldexp(x, -exponent);
  return std::ldexp(1.0, exponent);
}

// The sign of an eigenvector or a singular vector is arbitrary. Making its largest element positive
// gives nearby matrices nearby vectors.
double SignOfLargest(const Matrix& vectors, int64_t column) {
  Eigen::Index row = 0;
  vectors.col(column).cwiseAbs().maxCoeff(&row);
  return vectors(row, column) < 0 ? -1 : 1;
}

// Overwrites `a` with its LU factors, by partial pivoting. Eigen::PartialPivLU would work in blocks
// past 16 rows. That rounds two equal rows differently, so their matrix would not be found
// singular.
struct Lu {
  explicit Lu(Matrix& a) : row_swaps(a.rows()) {
    Eigen::Ref<Matrix> factors(a);
    is_singular = Eigen::internal::partial_lu_impl<double, Eigen::ColMajor, int>::unblocked_lu(
                      factors, row_swaps.indices().data(), swap_count) >= 0;
  }

  Eigen::Transpositions<Eigen::Dynamic> row_swaps;
  int swap_count = 0;
  bool is_singular;
};

void Solve(Problem& p) {
  const Lu lu(p.a);
  if (lu.is_singular) throw Error("value", "the matrix is singular");
  p.out = lu.row_swaps * p.b;
  // For one column Eigen divides by the pivots. For several it would multiply by their reciprocals,
  // and then even 49 x = 49 would not give exactly 1.
  for (int64_t j = 0; j < p.out.cols(); ++j) {
    p.a.triangularView<Eigen::UnitLower>().solveInPlace(p.out.col(j));
    p.a.triangularView<Eigen::Upper>().solveInPlace(p.out.col(j));
  }
}

template <DeterminantPart kPart>
void Determinant(Problem& p) {
  const Lu lu(p.a);
  const double sign = lu.is_singular ? 0 : lu.swap_count % 2 == 0 ? 1 : -1;
  double& result = p.out(0, 0);
  result = kPart == DeterminantPart::kLogarithm ? std::log(std::abs(sign)) : sign;
  if (lu.is_singular) return;
  for (const double pivot : p.a.diagonal()) {
    if (kPart == DeterminantPart::kValue) result *= pivot;
    if (kPart == DeterminantPart::kSign) result *= Eigen::numext::sign(pivot);
    if (kPart == DeterminantPart::kLogarithm) result += std::log(std::abs(pivot));
  }
}

void Cholesky(Problem& p) {
  Symmetrize(p.a);
  // Eigen::LLT would add seconds of compile time to save these few lines. They fill the transpose
  // of the factor, whose columns are contiguous.
  Matrix& upper = p.out.setZero();
  for (int64_t i = 0; i < p.a.rows(); ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      const double rest =
          p.a(i, j) - std::inner_product(&upper(0, i), &upper(j, i), &upper(0, j), 0.0);
      if (i == j && rest <= 0) throw Error("value", "the matrix is not positive definite");
      upper(j, i) = i == j ? std::sqrt(rest) : rest / upper(j, j);
    }
  }
  p.out.transposeInPlace();
}

void Eigh(Problem& p) {
  if (!p.a.allFinite()) return;
  Symmetrize(p.a);
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(p.a);
  if (solver.info() != Eigen::Success) return;
  const Matrix& vectors = solver.eigenvectors();
  const int64_t n = p.a.rows();
  for (int64_t j = 0; j < n; ++j) {
    p.out.col(j).head(n) = vectors.col(j) * SignOfLargest(vectors, j);
    p.out(n, j) = solver.eigenvalues()[j];
  }
}

// The thin QR decomposition of a tall matrix `a`, which is `scale * q * r`.
struct ThinQr {
  explicit ThinQr(Matrix& a) : scale(Normalize(a)), q(Matrix::Identity(a.rows(), a.cols())) {
    const Eigen::HouseholderQR<Matrix> factors(a);
    factors.householderQ().applyThisOnTheLeft(q);
    r = factors.matrixQR().topRows(a.cols()).triangularView<Eigen::Upper>();
  }

  double scale;
  Matrix q;
  Matrix r;
};

void Qr(Problem& p) {
  const ThinQr qr(p.a);
  p.out.topRows(p.a.rows()) = qr.q;
  p.out.bottomRows(p.a.cols()) = qr.r * qr.scale;
}

// Decomposing R spares the compiler Eigen's own preconditioner, which is a second kind of QR.
void Svd(Problem& p) {
  if (!p.a.allFinite()) return;
  const ThinQr qr(p.a);
  constexpr int kOptions =
      int{Eigen::NoQRPreconditioner} | Eigen::ComputeFullU | Eigen::ComputeFullV;
  const Eigen::JacobiSVD<Matrix, kOptions> svd(qr.r);
  const int64_t rows = p.a.rows();
  for (int64_t j = 0; j < p.a.cols(); ++j) {
    const double sign = SignOfLargest(svd.matrixV(), j);
    p.out.col(j).head(rows).noalias() = qr.q * svd.matrixU().col(j);
    p.out.col(j).head(rows) *= sign;
    p.out(rows, j) = svd.singularValues()[j] * qr.scale;
    p.out.col(j).tail(p.a.cols()) = svd.matrixV().col(j) * sign;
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
