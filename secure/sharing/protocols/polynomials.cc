#include "secure/sharing/protocols/polynomials.h"

#include <cmath>
#include <numbers>

#include "secure/sharing/protocols/protocols.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"

// Chebyshev's polynomials stay within [-1, 1], so none overflows and no sum of them cancels.
namespace tributary::secret {
namespace {

using Table = std::vector<int64_t>;

int64_t Fixed(double x, int bits) { return std::llrint(std::ldexp(x, bits)); }

int Degree() { return FractionBits() <= kDefaultFractionBits ? 8 : 16; }

// The coefficients, with kFineBits, of the polynomial that meets `function` at Chebyshev's nodes.
Table Interpolate(absl::FunctionRef<double(double)> function) {
  const int nodes = Degree() + 1;
  std::vector<double> sums(nodes);
  for (int node = 0; node < nodes; ++node) {
    const double t = std::cos(std::numbers::pi * (node + 0.5) / nodes);
    const double value = function(t);
    double previous = t;
    double current = 1;
    for (double& sum : sums) {
      sum += value * current;
      previous = std::exchange(current, 2 * t * current - previous);
    }
  }
  Table coefficients;
  for (const double sum : sums)
    coefficients.push_back(Fixed(sum * (coefficients.empty() ? 1 : 2) / nodes, kFineBits));
  return coefficients;
}

// T(1) to T(degree) of `t`, a row each. Two rounds double their number, as
// T(k + j) = 2 T(k) T(j) - T(k - j).
Ring Chebyshev(const Ring& t) {
  Ring rows = Stack({BroadcastTo(Known(PowerOfTwo(kFineBits)), t.dims()), t});
  for (int64_t k = 1; k < Degree(); k *= 2) {
    const Ring products = k == 1 ? Squared(t) : Times(Row(rows, k), Narrow(rows, 0, 1, k));
    rows = Concat({rows, Truncate(products, kFineBits - 1) - Narrow(rows, 0, k - 1, k, -1)});
  }
  return Narrow(rows, 0, 1, Degree());
}

}  // namespace

Ring Lookup(const Ring& below, const std::vector<Table>& tables) {
  Table steps;
  Table lasts;
  for (const Table& table : tables) {
    for (size_t i = 0; i + 1 < table.size(); ++i) steps.push_back(table[i] - table[i + 1]);
    lasts.push_back(table.back());
  }
  const int64_t count = std::ssize(tables);
  return Matmul(Tensor::Of({count, below.dims()[0]}, steps), below) +
         Known(Tensor::Of({count, 1}, lasts));
}

Ring Polynomial(const Ring& t, absl::FunctionRef<double(double)> function) {
  const Table all = Interpolate(function);
  const Tensor coefficients = Tensor::Of<int64_t>({Degree()}, {all.begin() + 1, all.end()});
  return Truncate(Matmul(coefficients, Chebyshev(t)), kFineBits) + Known(all[0]);
}

// Each element looks up the middle, the width and the coefficients of its piece. Beyond the edges
// the width is endless, which maps everything to zero.
Evaluated Evaluate(const Pieces& pieces, const Ring& x, int bits, int result_bits) {
  enum { kMiddle, kStretch, kConstant };
  std::vector<Table> tables(kConstant + Degree() + 1, Table(pieces.edges.size() + 1));
  tables[kConstant].front() = Fixed(pieces.before, kFineBits);
  tables[kConstant].back() = Fixed(pieces.after, kFineBits);
  Table edges;
  for (const double edge : pieces.edges)
    edges.push_back(Fixed(std::ceil(std::ldexp(edge, bits)), 0));
  for (int piece = 0; piece + 1 < std::ssize(edges); ++piece) {
    const int64_t middle = (edges[piece] + edges[piece + 1]) / 2;
    const auto radius = static_cast<double>(edges[piece + 1] - middle + 1);
    tables[kMiddle][piece + 1] = middle;
    tables[kStretch][piece + 1] = Fixed(1 / radius, 2 * kFineBits);
    const Table coefficients = Interpolate([&](double t) {
      return pieces.function(std::ldexp(static_cast<double>(middle) + t * radius, -bits), piece);
    });
    for (int k = 0; k <= Degree(); ++k) tables[kConstant + k][piece + 1] = coefficients[k];
  }

  const Ring below = Below(x, std::vector<Int128>(edges.begin(), edges.end()));
  const Ring own = Lookup(below, tables);
  const Ring t = Truncate(Times(x - Row(own, kMiddle), Row(own, kStretch)), kFineBits);
  // One dot product for each element, as a batch of matrices.
  const auto rows = [&](const Ring& terms) {
    return Reshape(MatrixTranspose(terms), {x.size(), 1, Degree()});
  };
  const Ring sum = Times(rows(Narrow(own, 0, kConstant + 1, Degree())), rows(Chebyshev(t)),
                         {"ops.matmul", {false, true}});
  return {Truncate(Flat(sum) + Row(own, kConstant) * PowerOfTwo(kFineBits),
                   2 * kFineBits - result_bits),
          below};
}

}  // namespace tributary::secret
