#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <utility>

#include "base/error.h"
#include "secure/sharing/protocols/protocols.h"
#include "secure/sharing/ring/wide.h"
#include "secure/sharing/session.h"
#include "tensor/core_functions.h"
#include "tensor/dispatch.h"
#include "tensor/ops/op_table.h"

namespace tributary::secret {
namespace {

constexpr auto kBilinearOps = std::to_array<std::string_view>(
    {"multiply", "ops.matmul", "ops.conv2d", "ops.conv2d_input", "ops.conv2d_weight"});

// The positions of an order's terms, which the op's attributes follow. An operand's input term is
// its input number, negated if its mask has already been drawn.
enum Term { kOp, kLeft, kRight, kSizes, kLeftInput, kRightInput, kAttributes };

Order OrderOf(const Protocol& protocol, const Bilinear& how, const Dims& a, const Dims& b,
              std::array<int, 2> inputs) {
  Order order{&protocol,
              {{std::ranges::find(kBilinearOps, how.op) - kBilinearOps.begin()},
               a,
               b,
               how.sizes,
               {inputs[0]},
               {inputs[1]}}};
  for (const Attribute& attribute : how.attributes) {
    const auto* const flag = std::get_if<bool>(&attribute);
    const auto* const number = std::get_if<int64_t>(&attribute);
    order.terms.push_back(flag ? Dims{*flag} : number ? Dims{*number} : std::get<Dims>(attribute));
  }
  return order;
}

Bilinear OpOf(const Order& order) {
  Bilinear how{kBilinearOps[order.Number(kOp, 0, kBilinearOps.size() - 1)], {}, order.Term(kSizes)};
  for (const ArgumentType& type : OpTable::Get().At(how.op).types) {
    const size_t term = kAttributes + how.attributes.size();
    if (type.kind == ArgumentKind::kBool)
      how.attributes.emplace_back(order.Number(term, 0, 1) == 1);
    if (type.kind == ArgumentKind::kInt)
      how.attributes.emplace_back(order.Number(term, 0, INT32_MAX));
    if (type.kind == ArgumentKind::kInts) how.attributes.emplace_back(order.Term(term));
  }
  return how;
}

// The type rules of convolutions take only floats.
Dims ResultOf(const Bilinear& how, const Dims& a, const Dims& b) {
  const Shape sizes = how.sizes;
  std::vector<Operand> operands = {{{DType::kFloat64, a}}, {{DType::kFloat64, b}}};
  for (const Operand& operand : operands) CheckValid(operand.spec);
  for (const Tensor& size : sizes) operands.push_back({size.spec(), &size});
  return Resolve(OpTable::Get().At(how.op), operands, how.attributes).result.dims;
}

Needs ProductNeeds(const Order& order) {
  const Dims& a = order.Term(kLeft);
  const Dims& b = order.Term(kRight);
  const Dims result = ResultOf(OpOf(order), a, b);
  Needs needs{{{a}, {b}}, {{result}}, 0, 0};
  for (const int side : {0, 1}) {
    const int64_t input = order.Number(kLeftInput + side, -kMaxInputs, kMaxInputs);
    Field& mask = needs.masks[side];
    mask.input = static_cast<int>(std::abs(input));
    mask.is_kept = input < 0;
    if (mask.is_kept) continue;
    needs.rounds = 1;
    needs.words += 2 * Product(mask.dims);
  }
  return needs;
}

Needs SquareNeeds(const Order& order) {
  const int64_t count = order.Number(0, 0, kMaxElements);
  return {{{{count}}}, {{{count}}}, 1, 2 * count};
}

Needs PairProductNeeds(const Order& order) {
  Needs needs = ProductNeeds(order);
  needs.takes_differences = true;
  return needs;
}

using Openings = std::array<Session::Opening, 2>;

// Begins a product, and opens the operands that are not open yet. Returns nothing in a rehearsal.
std::optional<Openings> OpenOperands(const Protocol& protocol, const Multiplicand& a,
                                     const Multiplicand& b, const Bilinear& how) {
  Session& session = Session::Current();
  std::map<int, Session::Opening>& kept = session.openings();
  std::array<int, 2> inputs = {a.input, b.input == a.input ? 0 : b.input};
  for (int& input : inputs) {
    if (input > 0 && !kept.try_emplace(input).second) input = -input;
  }
  const std::optional<Tensors> masks =
      session.Begin(OrderOf(protocol, how, a.share.dims(), b.share.dims(), inputs));
  if (!masks) return std::nullopt;
  Tensors masked;
  if (inputs[0] >= 0) masked.push_back(a.share - (*masks)[0]);
  if (inputs[1] >= 0) masked.push_back(b.share - (*masks)[1]);
  const Tensors opened = masked.empty() ? Tensors() : session.Open(std::move(masked));
  const auto opening = [&](int side) -> Session::Opening {
    if (inputs[side] < 0) return kept.at(-inputs[side]);
    Session::Opening fresh{(*masks)[side], side == 0 ? opened.front() : opened.back()};
    if (inputs[side] > 0) kept[inputs[side]] = fresh;
    return fresh;
  };
  return Openings{opening(0), opening(1)};
}

}  // namespace

constexpr Protocol kPairProduct = {
    PairProductNeeds, [](const Order& order, const Tensors& differences) {
      return Tensors{OpOf(order).Of(differences[0], differences[1]) * -2};
    }};

constexpr Protocol kProduct = {ProductNeeds, [](const Order& order, const Tensors& masks) {
                                 return Tensors{OpOf(order).Of(masks[0], masks[1])};
                               }};

constexpr Protocol kSquare = {
    SquareNeeds, [](const Order&, const Tensors& masks) { return Tensors{masks[0] * masks[0]}; }};

// A convolution's definition gathers windows, and multiplies matrices.
Ring Bilinear::Of(const Ring& a, const Ring& b) const {
  if (IsPhantom(a) || IsPhantom(b)) return Phantom(ResultOf(*this, a.dims(), b.dims()));
  const Op& primitive = OpTable::Get().At(op);
  Tensors operands = {a, b};
  operands.insert(operands.end(), sizes.begin(), sizes.end());
  const Fallback definition = primitive.primitive->fallback;
  return definition ? definition({operands, attributes, DType::kInt64})
                    : Apply(primitive, std::move(operands), attributes);
}

// With masks r and s, ab = rs + (a - r)b + r(b - s).
Ring Times(const Multiplicand& a, const Multiplicand& b, const Bilinear& how) {
  const std::optional<Openings> openings = OpenOperands(kProduct, a, b, how);
  if (!openings) return Phantom(ResultOf(how, a.share.dims(), b.share.dims()));
  const auto& [of_a, of_b] = *openings;
  Session& session = Session::Current();
  if (how.op != "multiply" || a.share.dims() != b.share.dims()) {
    const Ring cross = how.Of(of_a.opened, b.share) + how.Of(of_a.mask, of_b.opened);
    return cross + session.Corrections()[0];
  }
  const Ring dealt = session.Corrections()[0];
  return Generate(dealt.dims(),
                  [e = Elements(of_a.opened), y = Elements(b.share), r = Elements(of_a.mask),
                   f = Elements(of_b.opened),
                   rs = Elements(dealt)](int64_t i) { return rs[i] + e[i] * y[i] + r[i] * f[i]; });
}

// A party that has the share r' of the mask r takes u = (a - r) + 2r', and v likewise for b. Then
// 2ab is the sum of both parties' uv, less twice the product of the differences of their masks'
// shares. The factor of two goes with the truncation.
Ring TimesTruncated(const Multiplicand& a, const Multiplicand& b, const Bilinear& how, int bits) {
  Session& session = Session::Current();
  if (session.parties() != 2) return Truncate(Times(a, b, how), bits);
  const std::optional<Openings> openings = OpenOperands(kPairProduct, a, b, how);
  if (!openings) return Phantom(ResultOf(how, a.share.dims(), b.share.dims()));
  const auto doubled = [](const Session::Opening& x) {
    return Generate(x.mask.dims(), [opened = Elements(x.opened), mask = Elements(x.mask)](
                                       int64_t i) { return opened[i] + 2 * mask[i]; });
  };
  const Ring own = how.Of(doubled((*openings)[0]), doubled((*openings)[1]));
  return Truncate(own + session.Corrections()[0], bits + 1);
}

// x² = r² + (x - r)(x + r).
Ring Squared(const Ring& x) {
  Session& session = Session::Current();
  const std::optional<Tensors> masks = session.Begin({&kSquare, {{x.size()}}});
  if (!masks) return Phantom(x.dims());
  const Ring& mask = (*masks)[0];
  const Ring cross = session.Open({Flat(x) - mask})[0] * (Flat(x) + mask);
  return Reshape(cross + session.Corrections()[0], x.dims());
}

}  // namespace tributary::secret
