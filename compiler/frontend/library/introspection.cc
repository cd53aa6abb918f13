#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/options.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/values/layout.h"
#include "compiler/ir/traced_values.h"

// Built-ins with which a library can inspect the functions and values that it is given. Only
// `aside` runs such a function.
namespace tributary::frontend {
namespace {

Packed Trace(Interpreter& in, absl::FunctionRef<Object()> body) {
  return TraceFunction(in, ir::Builder::ScopeKind::kInline, nullptr,
                       [&](const Object&) { return body(); });
}

Object PlaceholderFor(Interpreter& in, const Objects& a) {
  if (const Opaque* const placed = AsPlaced(a[0]))
    return Unpack(in, placed->member, ir::PlaceholderOf(placed->expr.type().member()));
  const Packed traced = Trace(in, [&] { return in.Call(a[0], {}); });
  return Unpack(in, traced.layout, ir::PlaceholderOf(traced.expr.type().result()));
}

Object Changed(Interpreter& in, const Objects& a) {
  if (EntriesOf(a[1]) == nullptr) throw Error("type", "expected a dict, not ", Describe(a[1]));
  const Entries before = *EntriesOf(a[1]);
  Objects keys;
  Trace(in, [&] {
    const Object result = in.Call(a[0], {{a[1]}});
    for (size_t i = 0; i < before.keys.size(); ++i) {
      const Object* const after =
          EntriesOf(result) ? EntriesOf(result)->Find(before.keys[i]) : nullptr;
      if (after == nullptr)
        throw Error("type", "the weights that come back lack ", Describe(before.keys[i]));
      if (!RequireTensor(*after, "a weight").Is(RequireTensor(before.values[i], "a weight")))
        keys.push_back(before.keys[i]);
    }
    return None{};
  });
  return Tuple{std::move(keys)};
}

Object MovesStatistics(Interpreter& in, const Objects& a) {
  const int64_t before = in.phase().statistics_moved;
  Trace(in, [&] { return in.Call(a[0], {}); });
  return Tensor(in.phase().statistics_moved > before);
}

Object Aside(Interpreter& in, const Objects& a) {
  const absl::Cleanup restore = [&in, was = std::exchange(in.is_aside(), true)] {
    in.is_aside() = was;
  };
  return in.Call(a[0], {});
}

// The floating fields get the widest dtype of `weights`, which may be a function that makes them.
Object RowsOf(Interpreter& in, const Objects& a) {
  const auto draws = in.WithNewDraws();
  const Packed weights = Trace(in, [&] {
    const bool is_data = ItemsOf(a[1]) || EntriesOf(a[1]) || a[1].As<Tensor>();
    return is_data ? a[1] : in.Call(a[1], {});
  });
  const bool is_wide =
      std::ranges::any_of(ir::Leaves(weights.expr.type().result()), [](const ir::Type& leaf) {
        return leaf.is_tensor() && leaf.spec().dtype == DType::kFloat64 && !leaf.spec().weak;
      });
  const std::string& dataset = RequireStr(a[0], "the name of a dataset");
  Object rows = in.world().RowsOf(dataset, is_wide ? DType::kFloat64 : DType::kFloat32);
  if (rows.defined()) return rows;
  throw Error("annotation", "the type of the rows is not given, and there is no dataset '", dataset,
              "' to take it from")
      .Help("give the algorithm a NamedTuple class as its argument data, or give ", Option("data"),
            " with such a dataset");
}

bool HoldsPlaced(const Object& value) {
  if (const auto* const items = ItemsOf(value)) return std::ranges::any_of(*items, HoldsPlaced);
  if (const Entries* const entries = EntriesOf(value))
    return std::ranges::any_of(entries->values, HoldsPlaced);
  return AsPlaced(value) != nullptr;
}

}  // namespace

void AddIntrospection(Namespace& ops) {
  ops.Define("placeholder(x)", PlaceholderFor);
  ops.Define("rows_of(dataset, weights)", RowsOf);
  ops.Define("changed(f, arrays)", Changed);
  ops.Define("moves_statistics(f)", MovesStatistics);
  ops.Define("aside(f)", Aside);
  ops.Define("is_placed(x)", [](Interpreter&, const Objects& a) -> Object {
    return Tensor::Bool(HoldsPlaced(a[0]));
  });
  ops.Define("is_constant(x)", [](Interpreter&, const Objects& a) -> Object {
    return Tensor::Bool(RequireTensor(a[0], "its argument").is_dense());
  });
}

}  // namespace tributary::frontend
