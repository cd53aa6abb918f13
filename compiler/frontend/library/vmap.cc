#include <utility>

#include "compiler/batching/vectorize.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/python/items.h"
#include "compiler/frontend/values/layout.h"
#include "compiler/frontend/values/text.h"
#include "tensor/core_functions.h"
#include "tensor/ops/batching.h"
#include "tensor/ragged/kind.h"

namespace tributary::frontend {
namespace {

using AtAxis = absl::FunctionRef<Object(const Object& leaf, int64_t axis)>;

// Replaces each leaf of `tree` that has an axis by what `apply` gives. `axes` is a number for all
// of `tree`, or containers like those of `tree` that hold such numbers. A part whose axis is None
// goes to `without`.
Object MapAxes(Interpreter& in, const Object& axes, const Object& tree, std::string_view what,
               AtAxis apply, absl::FunctionRef<Object(const Object&)> without) {
  if (axes.As<None>()) return without(tree);
  if (ItemsOf(axes) == nullptr && EntriesOf(axes) == nullptr) {
    const int64_t axis = RequireConstantInt(axes, absl::StrCat("each of ", what));
    return MapTrees(in, {tree}, [&](const Objects& leaf) { return apply(leaf[0], axis); });
  }
  return MapChildren(in, {tree, axes}, [&](const Objects& parts) {
    return MapAxes(in, parts[1], parts[0], what, apply, without);
  });
}

// One call of a mapped function.
class MappedCall {
 public:
  // `arguments` is a pair of the positional ones and the keywords, and `axes` has theirs.
  MappedCall(Interpreter& in, Object arguments, Object axes)
      : in_(in), arguments_(std::move(arguments)), axes_(std::move(axes)) {
    MapInputs([this](const Object& leaf, int64_t axis) {
      AddInput(RequireTensor(leaf, "what tb.vmap maps"), axis);
      return leaf;
    });
    if (inputs_.empty()) throw Error("call", "tb.vmap needs at least one array to map over");
    inputs_.push_back(ir::ToExpr(Iota(size_)));
    elements_.push_back(ir::Type::Scalar(DType::kInt64));
  }

  Object Run(const Object& function, const Object& out_axes) {
    const Annotation parameter{ir::Type::Struct(elements_),
                               {Layout::Kind::kTuple, std::vector<Layout>(elements_.size())}};
    const Packed traced =
        TraceFunction(in_, ir::Builder::ScopeKind::kInline, &parameter, [&](const Object& given) {
          auto next = ItemsOf(given)->begin();
          const Object both = MapInputs([&](const Object&, int64_t) { return *next++; });
          const auto draws = in_.control().WithCounter(*next->As<Tensor>());
          return in_.Call(function, Spread(ItemsOf(both)->front(), ItemsOf(both)->back()));
        });
    for (const ir::Type& leaf : ir::Leaves(traced.expr.type().result())) {
      if (!leaf.is_tensor()) throw Error("type", "tb.vmap can stack only arrays, not ", leaf);
    }
    const ir::Vectorized all =
        ir::Vectorize(in_.builder(), traced.expr, ir::MakeStruct(inputs_), size_);
    auto is_mapped = all.is_mapped.begin();
    return MapAxes(
        in_, out_axes, Unpack(in_, traced.layout, all.result), "out_axes",
        [&](const Object& leaf, int64_t axis) {
          const Tensor x = RequireTensor(leaf, "a result");
          const Tensor whole =
              *is_mapped++
                  ? x
                  : Repeated(x.weak() && IsFloating(x.dtype()) ? AsType(x, DType::kFloat32) : x,
                             size_);
          return axis == 0 ? whole : MoveAxis(whole, 0, axis);
        },
        [&](const Object& part) {
          for (size_t i = TreeLeaves(in_, part).size(); i > 0; --i) {
            if (*is_mapped++)
              throw Error("call",
                          "out_axes is None for a result that depends on a mapped argument");
          }
          return part;
        });
  }

 private:
  Object MapInputs(AtAxis apply) {
    return MapAxes(in_, axes_, arguments_, "in_axes", apply,
                   [](const Object& part) { return part; });
  }

  void AddInput(const Tensor& given, int64_t axis) {
    if (axis < -given.rank() || axis >= given.rank()) {
      throw Error("shape", "tb.vmap cannot map over axis ", axis, " of ", given.spec())
          .Help("give None among in_axes for an argument that all the elements share");
    }
    const Tensor x = axis == 0 ? given : MoveAxis(given, axis, 0);
    const Tensor own = Dim(x, 0);
    if (!size_.defined()) size_ = own;
    if (own.is_dense() && size_.is_dense() && own.As<int64_t>() != size_.As<int64_t>()) {
      throw Error("shape",
                  "the axes that tb.vmap maps over have different sizes: ", size_.As<int64_t>(),
                  " and ", own.As<int64_t>());
    }
    if (!own.Is(size_)) {
      in_.Check(Equal(own, size_), [&] {
        return JoinText({Text("the axes that tb.vmap maps over have different sizes: "),
                         Format(size_), Text(" and "), Format(own)});
      });
    }
    if (x.spec().ragged_depth > 0) {
      inputs_.push_back(ir::ToExpr(x));
      elements_.push_back(ir::Type::Tensor(ragged::SpecInside(x.spec())));
      return;
    }
    Shape shape = ShapeOf(x);
    shape[0] = size_;
    inputs_.push_back(ir::ToExpr(own.Is(size_) ? x : ExpectShape(x, shape)));
    elements_.push_back(ir::Type::Tensor(x.spec().With({x.dims().begin() + 1, x.dims().end()})));
  }

  Interpreter& in_;
  const Object arguments_;
  const Object axes_;
  Tensor size_;
  // The arrays with their mapped axis first, and the type of an element of each. The last has each
  // element's position, which gives it random draws of its own.
  std::vector<ir::Expr> inputs_;
  std::vector<ir::Type> elements_;
};

Object Vmap(Interpreter& /*in*/, const Objects& a) {
  const Object in_axes = a[1].defined() ? a[1] : Tensor(0);
  const Object out_axes = a[2].defined() ? a[2] : Tensor(0);
  const auto call = [function = a[0], in_axes, out_axes](Interpreter& in, const Objects& given) {
    if (const Objects* const each = ItemsOf(in_axes);
        each != nullptr && each->size() != ItemsOf(given[0])->size()) {
      throw Error("call", "in_axes has ", each->size(), " entries, but the number of positional ",
                  "arguments is ", ItemsOf(given[0])->size());
    }
    if (!in.builder().in_scope())
      throw Error("scope", "tb.vmap needs a run: call the function inside a @tb.computation");
    return MappedCall(in, Tuple{given}, Tuple{{in_axes, Tensor(0)}}).Run(function, out_axes);
  };
  return Builtin{Signature::Parse("mapped(*args, **keywords)"), call};
}

}  // namespace

void AddVmap(Namespace& tb) { tb.Define("vmap(f, in_axes=0, out_axes=0)", Vmap); }

}  // namespace tributary::frontend
