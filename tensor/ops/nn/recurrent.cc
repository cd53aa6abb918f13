#include "tensor/ops/nn/recurrent.h"

#include "tensor/core_functions.h"
#include "tensor/cpu/recurrent.h"
#include "tensor/cpu/recurrent_cells.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

// `ops.recur` gives all the parts of a cell at all times. For given parts, `ops.recur_tangent` maps
// tangents of the cell's inputs to those of the parts, and `ops.recur_backward` is its transpose.
// The derivatives of all three are written in the last two. Every array is [time, batch, gates or
// parts, width], and a first state is [1, batch, width].
namespace tributary {
namespace {

// A value with its slope in one direction. An undefined slope is zero.
struct Dual {
  Dual() = default;
  explicit Dual(Tensor number, Tensor change = {})
      : value(std::move(number)), slope(std::move(change)) {}

  Tensor SlopeTimes(const Tensor& x) const { return slope.defined() ? slope * x : slope; }
  Dual operator+(const Dual& b) const { return Dual(value + b.value, AddTangents(slope, b.slope)); }
  Dual operator-(const Dual& b) const {
    return Dual(value - b.value, AddTangents(slope, b.SlopeTimes(-1)));
  }
  Dual operator*(const Dual& b) const {
    return Dual(value * b.value, AddTangents(SlopeTimes(b.value), b.SlopeTimes(value)));
  }

  Tensor value, slope;
};

Tensor PartOf(const Tensor& x, int part) { return Squeeze(Narrow(x, 2, part, 1), Dims{2}); }

// The parts of `x`, with those of `slopes` if that is defined.
template <size_t kCount>
std::array<Dual, kCount> Apart(const Tensor& x, const Tensor& slopes = {}) {
  std::array<Dual, kCount> parts;
  for (int i = 0; i < kCount; ++i)
    parts[i] = Dual(PartOf(x, i), slopes.defined() ? PartOf(slopes, i) : slopes);
  return parts;
}

// An undefined part is zeros, with the shape of a part of `like`.
Tensor Together(Tensors parts, const Tensor& like) {
  for (Tensor& part : parts) {
    if (!part.defined()) part = ZerosLike(PartOf(like, 0));
  }
  return Stack(parts, 2);
}

template <size_t kCount>
Tensor SlopesOf(const std::array<Dual, kCount>& parts, const Tensor& like) {
  Tensors slopes;
  for (const Dual& part : parts) slopes.push_back(part.slope);
  return Together(std::move(slopes), like);
}

// Zeros for one time of `x`.
Tensor NoTime(const Tensor& x) {
  Shape shape = ShapeOf(x);
  shape[0] = 1;
  return Zeros(shape, x.dtype());
}

// For each time, `x` at the time before or after it.
Tensor Before(const Tensor& x, const Tensor& first = {}) {
  return Narrow(Concat({first.defined() ? first : NoTime(x), x}, 0), 0, 0, Dim(x, 0));
}
Tensor After(const Tensor& x) { return Narrow(Concat({x, NoTime(x)}, 0), 0, 1, Dim(x, 0)); }

// The first time of `x`, or zeros if it has none.
Tensor First(const Tensor& x) {
  return Sum(Narrow(x, 0, 0, Minimum(Dim(x, 0), 1)), Dims{0}, {}, true);
}

template <typename Cell>
struct Rules {
  static constexpr int kInputs = Cell::kGates + 1;

  static Tensor RecurrentGates(const Tensor& y) {
    return Flatten(Narrow(y, 2, 0, Cell::kRecurrentGates), 2, 3);
  }

  // The inputs of the cells that get these outputs and memories, of which the latter may be zero.
  static Tensor AsInputs(const Tensor& hidden, const Tensor& memory, const Tensor& weights) {
    const Tensor sums = nn::Linear(hidden, weights), width = Dim(hidden, 2);
    Tensors inputs(kInputs);
    for (int i = 0; i < Cell::kRecurrentGates; ++i) inputs[i] = Narrow(sums, 2, width * i, width);
    inputs.back() = memory;
    return Together(std::move(inputs), ExpandDims(hidden, 2));
  }

  // These two are what each time hands to the next one, and its transpose. With tangents for
  // `weights`, nothing goes `through_memory`.
  static Tensor Carried(const Tensor& dz, const Tensor& weights, bool through_memory) {
    return AsInputs(Before(PartOf(dz, Cell::kHidden)),
                    through_memory ? Before(PartOf(dz, Cell::kMemory)) : Tensor(), weights);
  }
  static Tensor CarriedBack(const Tensor& y, const Tensor& weights, bool through_memory) {
    const Tensor later = After(y);
    Tensors parts(Cell::kParts);
    if (through_memory) parts[Cell::kMemory] = PartOf(later, Cell::kGates);
    parts[Cell::kHidden] =
        AddTangents(parts[Cell::kHidden], Matmul(RecurrentGates(later), weights));
    return Together(std::move(parts), y);
  }

  // The cotangent of the weights, which turned `hidden` into sums whose cotangents are in `y`.
  static Tensor OfWeights(const Tensor& y, const Tensor& hidden) {
    return Apply("ops.matmul", {Flatten(RecurrentGates(y), 0, 1), Flatten(hidden, 0, 1)},
                 {true, false});
  }

  static Tensor PullRecur(const Primal& p, int operand, const Tensor& g) {
    const Tensor y = Apply("ops.recur_backward", {g, p.result, p[1]}, p.attributes);
    if (operand == 0) return Narrow(y, 2, 0, Cell::kGates);
    if (operand == 1) return OfWeights(y, Before(PartOf(p.result, Cell::kHidden), p[2]));
    return operand == 2 ? Matmul(RecurrentGates(First(y)), p[1]) : PartOf(First(y), Cell::kGates);
  }

  static Tensor PushRecur(const Primal& p, const Tensors& t) {
    const Tensor hidden = PartOf(p.result, Cell::kHidden), none = ZerosLike(hidden);
    Tensor inputs = AsInputs(Before(none, t[2]), Before(none, t[3]), p[1]);
    if (t[0].defined()) inputs = inputs + Concat({t[0], ExpandDims(none, 2)}, 2);
    if (t[1].defined()) inputs = inputs + AsInputs(Before(hidden, p[2]), {}, t[1]);
    return Apply("ops.recur_tangent", {inputs, p.result, p[1]}, p.attributes);
  }

  // Both linear ops have these derivatives, of the inner product of `e` and recur_backward(g).
  template <bool kIsBackward>
  static Tensor PullLinear(const Primal& p, int operand, const Tensor& c) {
    Tensor other = Apply(kIsBackward ? "ops.recur_tangent" : "ops.recur_backward", {c, p[1], p[2]},
                         p.attributes);
    if (operand == 0) return other;
    const Tensor &e = kIsBackward ? c : p[0], &g = kIsBackward ? p[0] : c;
    const Tensor &y = kIsBackward ? p.result : other, &dz = kIsBackward ? other : p.result;
    if (operand == 2) return OfWeights(y, Before(PartOf(dz, Cell::kHidden)));
    const auto whole_e = Apart<kInputs>(e + Carried(dz, p[2], true));
    const auto whole_g = Apart<Cell::kParts>(g + CarriedBack(y, p[2], true));
    Tensors cotangents(Cell::kParts);
    for (int part = 0; part < Cell::kParts; ++part) {
      auto z = Apart<Cell::kParts>(p[1]);
      z[part].slope = 1;
      const auto back = Cell::Back(z, whole_g);
      for (int i = 0; i < kInputs; ++i)
        cotangents[part] = AddTangents(cotangents[part], back[i].SlopeTimes(whole_e[i].value));
    }
    return Together(std::move(cotangents), p[1]);
  }

  template <bool kIsBackward>
  static Tensor PushLinear(const Op& op, const Primal& p, const Tensors& t) {
    constexpr auto kCarry = kIsBackward ? CarriedBack : Carried;
    Tensor given = t[0], at_once;
    if (t[2].defined()) given = AddTangents(given, kCarry(p.result, t[2], false));
    if (t[1].defined()) {
      const Tensor whole = p[0] + kCarry(p.result, p[2], true);
      const auto z = Apart<Cell::kParts>(p[1], t[1]);
      at_once = kIsBackward ? SlopesOf(Cell::Back(z, Apart<Cell::kParts>(whole)), whole)
                            : SlopesOf(cells::Ahead<Cell>(z, Apart<kInputs>(whole)), whole);
      given = AddTangents(given, kCarry(at_once, p[2], true));
    }
    return AddTangents(at_once, Apply(op, {given, p[1], p[2]}, p.attributes));
  }
};

template <typename Visit>
auto WithRules(const Primal& p, const Visit& visit) {
  return cells::WithCell(std::get<std::string>(p.attributes[0]),
                         [&]<typename Cell>() { return visit(Rules<Cell>()); });
}

enum class Pass { kForward, kBackward, kTangent };

template <Pass kPass>
TensorSpec RecurType(const OpSite& site) {
  RequireSameDType(site);
  RequireFloating(site.operands[0]);
  RequireRank(site.operands[0], 4, "the first operand");
  const Dims& dims = site.dims(0);
  const auto with = [&](int64_t parts) { return Dims{dims[0], dims[1], parts, dims[3]}; };
  return cells::WithCell(site.text(0), [&]<typename Cell>() {
    const Dims parts = with(Cell::kParts), inputs = with(Cell::kGates + 1);
    RequireShape({dims[3] == kUnknown ? kUnknown : Cell::kRecurrentGates * dims[3], dims[3]},
                 site.dims(kPass == Pass::kForward ? 1 : 2));
    if (kPass == Pass::kForward) {
      RequireShape(with(Cell::kGates), dims);
      for (const int state : {2, 3}) RequireShape({1, dims[1], dims[3]}, site.dims(state));
    } else {
      RequireShape(kPass == Pass::kBackward ? parts : inputs, dims);
      RequireShape(parts, site.dims(1));
    }
    return site.operands[0].With(kPass == Pass::kBackward ? inputs : parts);
  });
}

template <bool kIsBackward>
void AddLinear(OpTable& table, std::string_view declaration) {
  table.AddPrimitive(declaration,
                     {.promotion = Promotion::kCommon,
                      .type = RecurType < kIsBackward ? Pass::kBackward : Pass::kTangent >,
                      .kernel = kIsBackward ? RecurBackwardKernel : RecurTangentKernel,
                      .pullback =
                          [](const Primal& p, int operand, const Tensor& g) {
                            return WithRules(p, [&](auto rules) {
                              return rules.template PullLinear<kIsBackward>(p, operand, g);
                            });
                          },
                      .pushforward =
                          [](const Op& op, const Primal& p, const Tensors& t) {
                            return WithRules(p, [&](auto rules) {
                              return rules.template PushLinear<kIsBackward>(op, p, t);
                            });
                          }});
}

}  // namespace

Tensors Recur(const std::string& cell, const Tensor& x, const Tensor& weights,
              const Tensors& state) {
  const Tensors first = {ExpandDims(state.front(), 0), ExpandDims(state.back(), 0)};
  const Tensor z = Apply("ops.recur", {x, weights, first[0], first[1]}, {cell});
  return cells::WithCell(cell, [&]<typename Cell>() {
    Tensors results = {PartOf(z, Cell::kHidden)};
    for (size_t i = 0; i < state.size(); ++i) {
      const Tensor all = Concat({first[i], PartOf(z, i == 0 ? Cell::kHidden : Cell::kMemory)}, 0);
      results.push_back(Squeeze(Narrow(all, 0, Dim(x, 0), 1), Dims{0}));
    }
    return results;
  });
}

void AddRecurrentOps(OpTable& table) {
  table.AddPrimitive("ops.recur(x, weights, hidden, memory, cell: str)",
                     {.promotion = Promotion::kCommon,
                      .type = RecurType<Pass::kForward>,
                      .kernel = RecurKernel,
                      .pullback =
                          [](const Primal& p, int operand, const Tensor& g) {
                            return WithRules(
                                p, [&](auto rules) { return rules.PullRecur(p, operand, g); });
                          },
                      .pushforward =
                          [](const Op&, const Primal& p, const Tensors& t) {
                            return WithRules(p, [&](auto rules) { return rules.PushRecur(p, t); });
                          }});
  AddLinear<true>(table, "ops.recur_backward(g, parts, weights, cell: str)");
  AddLinear<false>(table, "ops.recur_tangent(t, parts, weights, cell: str)");
}

}  // namespace tributary
