#include "tensor/cpu/segments.h"

#include "base/error.h"
#include "tensor/core_functions.h"
#include "tensor/cpu/linalg/matmul.h"
#include "tensor/cpu/reduce.h"
#include "tensor/dispatch.h"
#include "tensor/ops/declare.h"
#include "tensor/ops/families.h"

// The dense primitives that ops on ragged tensors turn into.
namespace tributary {
namespace {

// How many segments `offsets` marks in `x`.
int64_t SegmentCount(const TensorSpec& x, const TensorSpec& offsets) {
  RequireAxis(x, 0);
  RequireOffsets(offsets);
  return offsets.is_static() ? offsets.size() - 1 : kUnknown;
}

TensorSpec WithRows(TensorSpec spec, int64_t rows) {
  spec.dims[0] = rows;
  return spec;
}

TensorSpec CheckOffsetsType(const OpSite& site) {
  RequireOffsets(site.operands[0]);
  RequireInteger(site.operands[1]);
  return site.operands[0];
}

TensorSpec SameOffsetsType(const OpSite& site) {
  for (const TensorSpec& offsets : site.operands) RequireOffsets(offsets);
  const std::optional<int64_t> count = Unify(site.dims(0)[0], site.dims(1)[0]);
  if (count) return WithRows(site.operands[0], *count);
  throw Error("ragged", "these ragged arrays do not combine: their numbers of rows are ",
              site.dims(0)[0] - 1, " and ", site.dims(1)[0] - 1);
}

TensorSpec RepeatType(const OpSite& site) {
  const TensorSpec& x = site.operands[0];
  const int64_t count = SegmentCount(x, site.operands[1]);
  if (!Unify(count, x.dims[0]) || site.sizes.size() != 1)
    throw Error("shape", x, " does not have one row for each segment");
  return WithRows(x, site.sizes[0]);
}

Tensor Spread(const Primal& p, const Tensor& x) { return SegmentRepeat(x, p[1], Dim(p[0], 0)); }

// Multiplies `t` by the result's derivative in each element. Ties share it equally.
Tensor ExtremePartials(const Primal& p, const Tensor& t) {
  const Tensor chosen = Equal(p[0], Spread(p, p.result)) | IsNan(p[0]);
  return Where(chosen, t / Spread(p, SegmentSum(AsType(chosen, t.dtype()), p[1])), 0);
}

template <Reduction kReduction, bool kAllowsEmpty>
void AddReduction(OpTable& table, std::string_view declaration) {
  Primitive primitive{
      .type =
          [](const OpSite& site) {
            const TensorSpec& x = site.operands[0];
            if (kReduction == Reduction::kSum || x.dtype == DType::kString) RequireNumeric(x);
            return WithRows(x, SegmentCount(x, site.operands[1]));
          },
      .kernel =
          [](const OpSite& site) { return SegmentReduceKernel(kReduction, kAllowsEmpty, site); },
      .can_fail = kAllowsEmpty ? nullptr : Always,
      .pullback = [](const Primal& p, int, const Tensor& g) { return Spread(p, g); },
      .pushforward = Linear,
      .batching = [](const Batch& b) { return BatchSegments(b, 1); }};
  if (kReduction != Reduction::kSum) {
    primitive.pullback = [](const Primal& p, int, const Tensor& g) {
      return ExtremePartials(p, Spread(p, g));
    };
    primitive.pushforward = [](const Op&, const Primal& p, const Tensors& t) {
      return SegmentSum(ExtremePartials(p, t[0]), p[1]);
    };
  }
  table.AddPrimitive(declaration, std::move(primitive));
}

TensorSpec RecurrenceType(const OpSite& site) {
  RequireSameDType({{site.operands[0], site.operands[1]}});
  RequireNumeric(site.operands[0]);
  RequireShape(site.dims(0), site.dims(1));
  SegmentCount(site.operands[0], site.operands[2]);
  return site.operands[0];
}

// Each row's predecessor in its segment, or its successor, and zero where there is none.
Tensor Shifted(const Tensor& x, const Tensor& offsets, bool reverse) {
  const Tensor total = Dim(x, 0);
  const Tensor starts = SegmentStarts(offsets);
  const Tensor edges = reverse ? starts + SegmentLengths(offsets) - 1 : starts;
  const Tensor is_inside = NotEqual(Iota(total), SegmentRepeat(edges, offsets, total));
  const Tensor sources = Iota(total) + Where(is_inside, reverse ? 1 : -1, 0);
  return Where(ExtendedTo(is_inside, x.rank()), Take(x, sources, 0), 0);
}

bool IsReverse(const Primal& p) { return std::get<bool>(p.attributes[0]); }

// The transpose of a linear recurrence is one that runs the other way.
Tensor RecurrencePullback(const Primal& p, int operand, const Tensor& g) {
  const bool back = !IsReverse(p);
  const Tensor of_b = Apply("ops.segment_recurrence", {Shifted(p[0], p[2], back), g, p[2]}, {back});
  return operand == 1 ? of_b : of_b * Shifted(p.result, p[2], !back);
}

Tensor RecurrencePushforward(const Op& op, const Primal& p, const Tensors& t) {
  const Tensor of_a = t[0].defined() ? t[0] * Shifted(p.result, p[2], IsReverse(p)) : Tensor();
  return Apply(op, {p[0], AddTangents(of_a, t[1]), p[2]}, p.attributes);
}

TensorSpec MatmulType(const OpSite& site) {
  RequireSameDType({{site.operands[0], site.operands[1]}});
  RequireNumeric(site.operands[0]);
  for (const TensorSpec& operand : site.operands) RequireRank(operand, 1, "each operand");
  for (const TensorSpec& sizes : std::span(site.operands).subspan(2)) {
    RequireInteger(sizes.With({}));
    RequireShape(site.dims(2), sizes.dims);
  }
  RequireShape({kUnknown}, site.sizes);
  return site.operands[0].With(site.sizes);
}

Tensor MatmulPullback(const Primal& p, int operand, const Tensor& g) {
  const bool ta = std::get<bool>(p.attributes[0]);
  const bool tb = std::get<bool>(p.attributes[1]);
  const Tensor &m = p[2], &k = p[3], &n = p[4];
  const Tensor size = Dim(p[operand], 0);
  if (operand == 0) {
    return ta ? SegmentMatmul({p[1], tb}, {g, true}, k, n, m, size)
              : SegmentMatmul({g}, {p[1], !tb}, m, n, k, size);
  }
  return tb ? SegmentMatmul({g, true}, {p[0], ta}, n, m, k, size)
            : SegmentMatmul({p[0], !ta}, {g}, k, m, n, size);
}

}  // namespace

Tensor SegmentStarts(const Tensor& offsets) { return Narrow(offsets, 0, 0, Dim(offsets, 0) - 1); }

Tensor SegmentLengths(const Tensor& offsets) {
  const Tensor starts = SegmentStarts(offsets);
  return Narrow(offsets, 0, 1, Dim(offsets, 0) - 1) - starts;
}

Tensor SegmentSum(const Tensor& x, const Tensor& offsets) {
  return Apply("ops.segment_sum", {x, offsets});
}

Tensor SegmentRepeat(const Tensor& x, const Tensor& offsets, const Tensor& total) {
  return Apply("ops.segment_repeat", {x, offsets, total});
}

Tensor SegmentMatmul(const Factor& a, const Factor& b, const Tensor& m, const Tensor& k,
                     const Tensor& n, const Tensor& size) {
  const DType dtype = CommonDType(a.elements.spec(), b.elements.spec());
  const Tensor left = AsType(a.elements, dtype);
  return Apply("ops.segment_matmul", {left, AsType(b.elements, dtype), m, k, n, size},
               {a.transposed, b.transposed});
}

void AddSegmentOps(OpTable& table) {
  table.AddPrimitive("ops.check_offsets(offsets, total)",
                     {.type = CheckOffsetsType, .kernel = CheckOffsetsKernel, .can_fail = Always});
  table.AddPrimitive("ops.same_offsets(a, b)",
                     {.type = SameOffsetsType, .kernel = SameOffsetsKernel, .can_fail = Always});
  AddReduction<Reduction::kSum, true>(table, "ops.segment_sum(x, offsets)");
  AddReduction<Reduction::kMax, false>(table, "ops.segment_max(x, offsets)");
  AddReduction<Reduction::kMax, true>(table, "ops.segment_max_or_zero(x, offsets)");
  AddReduction<Reduction::kMin, false>(table, "ops.segment_min(x, offsets)");
  table.AddPrimitive(
      "ops.segment_repeat(x, offsets, total: Shape)",
      {.type = RepeatType,
       .kernel = SegmentRepeatKernel,
       .pullback = [](const Primal& p, int, const Tensor& g) { return SegmentSum(g, p[1]); },
       .pushforward = Linear,
       .traits = {.moves_elements = true},
       .batching = [](const Batch& b) { return BatchSegments(b, 1); }});
  table.AddPrimitive("ops.segment_recurrence(a, b, offsets, reverse: bool)",
                     {.type = RecurrenceType,
                      .kernel = SegmentRecurrenceKernel,
                      .pullback = RecurrencePullback,
                      .pushforward = RecurrencePushforward,
                      .batching = [](const Batch& b) { return BatchSegments(b, 2); }});
  table.AddPrimitive(
      "ops.segment_matmul(x1, x2, m, k, n, size: Shape, transpose1: bool, transpose2: bool)",
      {.type = MatmulType,
       .kernel = SegmentMatmulKernel,
       .pullback = MatmulPullback,
       .pushforward = Multilinear});
}

}  // namespace tributary
