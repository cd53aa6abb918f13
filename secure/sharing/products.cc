#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "secure/sharing/protocols.h"
#include "secure/sharing/session.h"
#include "tensor/dispatch.h"
#include "tensor/functions.h"
#include "tensor/op_table.h"

namespace tributary::secret {
namespace {

constexpr auto kBilinearOps = std::to_array<std::string_view>(
    {"multiply", "ops.matmul", "ops.conv2d", "ops.conv2d_input", "ops.conv2d_weight"});

// The terms of an order. The op's attributes follow.
enum Term { kOp, kLeft, kRight, kSizes, kAttributes };

Order OrderOf(const Bilinear& how, const Dims& a, const Dims& b) {
  Order order{&kProduct,
              {{std::ranges::find(kBilinearOps, how.op) - kBilinearOps.begin()}, a, b, how.sizes}};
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
  return {{{a}, {b}}, {{result}}, 1, Product(a) + Product(b)};
}

Needs SquareNeeds(const Order& order) {
  const int64_t count = order.Number(0, 0, kMaxElements);
  return {{{{count}}}, {{{count}}}, 1, count};
}

}  // namespace

const Protocol kProduct = {ProductNeeds, [](const Order& order, const Tensors& masks) {
                             return Tensors{OpOf(order).Of(masks[0], masks[1])};
                           }};

const Protocol kSquare = {
    SquareNeeds, [](const Order&, const Tensors& masks) { return Tensors{masks[0] * masks[0]}; }};

// A convolution's definition gathers windows, and multiplies matrices.
Ring Bilinear::Of(const Ring& a, const Ring& b) const {
  if (!a.is_dense() || !b.is_dense()) return Phantom(ResultOf(*this, a.dims(), b.dims()));
  const Op& primitive = OpTable::Get().At(op);
  Tensors operands = {a, b};
  operands.insert(operands.end(), sizes.begin(), sizes.end());
  const Fallback definition = primitive.primitive->fallback;
  return definition ? definition({operands, attributes, DType::kInt64})
                    : Apply(primitive, std::move(operands), attributes);
}

// With masks r and s, ab = rs + (a - r)b + r(b - s).
Ring Times(const Ring& a, const Ring& b, const Bilinear& how) {
  Session& session = Session::Current();
  std::optional<Tensors> masks = session.Begin(OrderOf(how, a.dims(), b.dims()));
  if (!masks) return Phantom(ResultOf(how, a.dims(), b.dims()));
  Tensors masked = {a - (*masks)[0]};
  masked.push_back(std::move((*masks)[1]));
  kernels::FoldInto(kernels::Fold::kSubtractFrom, masked[1].mutable_data<int64_t>(),
                    b.data<int64_t>(), b.size());
  const Tensors opened = session.Open(std::move(masked));
  if (how.op != "multiply" || a.dims() != b.dims()) {
    const Ring cross = how.Of(opened[0], b) + how.Of((*masks)[0], opened[1]);
    return cross + session.Corrections()[0];
  }
  Ring total = std::move(session.Corrections()[0]);
  kernels::AddProducts({opened[0].data<int64_t>(), b.data<int64_t>(), (*masks)[0].data<int64_t>(),
                        opened[1].data<int64_t>()},
                       total.size(), total.mutable_data<int64_t>());
  return total;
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
