#include "secure/sharing/protocols/functions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "secure/sharing/protocols/magnitude.h"
#include "secure/sharing/protocols/polynomials.h"
#include "secure/sharing/protocols/protocols.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"

namespace tributary::secret::functions {
namespace {

// A function holds some hundred words for each element, so a large array goes through in blocks.
constexpr int64_t kBlock = 1 << 17;

// `function` gives one row for the elements of a flat block, or several.
Ring InBlocks(const Ring& x, absl::FunctionRef<Ring(const Ring&)> function) {
  const Ring flat = Flat(x);
  Tensors blocks;
  for (int64_t start = 0; start < x.size() || start == 0; start += kBlock)
    blocks.push_back(function(Narrow(flat, 0, start, std::min(kBlock, x.size() - start))));
  Dims dims(blocks[0].dims().begin(), blocks[0].dims().end() - 1);
  dims.insert(dims.end(), x.dims().begin(), x.dims().end());
  return Reshape(blocks.size() == 1 ? blocks[0] : Concat(blocks, -1), dims);
}

Ring TimesFine(const Ring& fine, const Ring& x) { return Truncate(Times(fine, x), kFineBits); }

// `positive` edges, zero, and their negatives.
std::vector<double> AroundZero(const std::vector<double>& positive) {
  std::vector<double> edges = {0};
  for (const double edge : positive) {
    edges.insert(edges.begin(), -edge);
    edges.push_back(edge);
  }
  return edges;
}

Ring Saturating(const Ring& x, const std::vector<double>& edges, double (*function)(double),
                double before, double after) {
  const auto on_piece = [function](double value, int /*piece*/) { return function(value); };
  return InBlocks(x, [&](const Ring& block) {
    return Evaluate({edges, on_piece, before, after}, block, FractionBits(), FractionBits()).value;
  });
}

std::vector<double> LogisticEdges() { return AroundZero({1.75, 4, 7.5, 13, 21}); }

}  // namespace

// Each piece spans a factor of sixteen, from one unit up to the largest value.
Ring Exp(const Ring& x) {
  constexpr int kSpan = 4;
  const int bits = FractionBits();
  std::vector<double> edges;
  std::vector<int64_t> scales;
  for (int top = 0; top <= kValueBits + kSpan; top += kSpan) {
    if (top <= kValueBits) edges.push_back((top - bits) * std::numbers::ln2);
    scales.push_back(PowerOfTwo(std::min(top, kValueBits)));
  }
  const auto mantissa = [&](double value, int piece) {
    return std::ldexp(std::exp(value), bits - kSpan * (piece + 1));
  };
  return InBlocks(x, [&](const Ring& block) {
    const auto [fine, below] = Evaluate({edges, mantissa, 0, 1}, block, bits, kFineBits);
    return TimesFine(fine, Row(Lookup(below, {scales}), 0));
  });
}

Ring Log(const Ring& x) {
  const int bits = FractionBits();
  const auto of_shift = [](int shift) {
    return std::llrint(std::ldexp(-shift * std::numbers::ln2, kFineBits));
  };
  return InBlocks(x, [&](const Ring& block) {
    const Normalized normal(block);
    const Ring fine = Polynomial(normal.mantissa(), [](double t) { return std::log((t + 3) / 2); });
    return Truncate(fine + normal.OfEights(of_shift) + normal.OfRest(of_shift) +
                        Known(int64_t{of_shift(bits - Normalized::kTop)}),
                    kFineBits - bits);
  });
}

// The root of 2^eights is a power of two. That of the rest, and of an odd number of fraction bits,
// goes into the mantissa.
Ring Sqrt(const Ring& x) {
  const int exponent = Normalized::kTop + FractionBits() + 2;
  const auto of_rest = [exponent](int shift) {
    return std::llrint(std::exp2(kFineBits + (exponent % 2 - shift) / 2.0));
  };
  const auto of_eights = [exponent](int shift) { return PowerOfTwo((exponent - shift) / 2); };
  return InBlocks(x, [&](const Ring& block) {
    const Normalized normal(block);
    const Ring root =
        Polynomial(normal.mantissa(), [](double t) { return std::sqrt((t + 3) / 8); });
    const Ring fine = TimesFine(root, normal.OfRest(of_rest));
    return TimesFine(fine, normal.OfEights(of_eights, true));
  });
}

Ring Sigmoid(const Ring& x) {
  return Saturating(
      x, LogisticEdges(), [](double value) { return 1 / (1 + std::exp(-value)); }, 0, 1);
}

// Softplus minus ReLU is small, and is smooth on either side of zero.
Ring Softplus(const Ring& x) {
  const std::vector<double> edges = LogisticEdges();
  const int zero = static_cast<int>(edges.size() / 2);
  const auto excess = [zero](double value, int piece) {
    return std::log1p(std::exp(piece < zero ? value : -value));
  };
  return InBlocks(x, [&](const Ring& block) {
    const auto [value, below] =
        Evaluate({edges, excess, 0, 0}, block, FractionBits(), FractionBits());
    return value + block - Times(block, Row(below, zero));
  });
}

Ring Tanh(const Ring& x) {
  return Saturating(x, AroundZero({0.75, 1.75, 3.5, 6.5, 11}), std::tanh, -1, 1);
}

Ring Erf(const Ring& x) { return Saturating(x, AroundZero({1, 2, 3, 4.5}), std::erf, -1, 1); }

// The angle is measured in turns, and a neighbouring whole number of turns is subtracted.
Ring Sin(const Ring& x) {
  const auto of_turns = [](double turns, int /*piece*/) {
    return std::sin(2 * std::numbers::pi * turns);
  };
  return InBlocks(x, [&](const Ring& block) {
    const Ring turns =
        Scale(block, std::ldexp(std::numbers::inv_pi / 2, kFineBits - FractionBits()));
    const Ring rest = turns - Truncate(turns, kFineBits) * PowerOfTwo(kFineBits);
    return Evaluate({AroundZero({0.25, 0.5, 0.75, 1}), of_turns, 0, 0}, rest, kFineBits,
                    FractionBits())
        .value;
  });
}

Ring Atan(const Ring& x) { return Saturating(x, {0, 0.5, 1}, std::atan, 0, std::numbers::pi / 4); }

Reciprocal Invert(const Ring& x) {
  const Ring both = InBlocks(x, [](const Ring& block) {
    const auto [fine, scale] = Reciprocal::Of(block);
    return Stack({fine, scale});
  });
  return {Row(both, 0), Row(both, 1)};
}

}  // namespace tributary::secret::functions
