#include "compiler/mergeable/lower_aggregations.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "compiler/ir/traced_values.h"
#include "compiler/passes/prune.h"
#include "compiler/passes/rewriter.h"
#include "secure/sharing/ring/ring.h"
#include "tensor/core_functions.h"

namespace tributary::ir {
namespace {

using Combine = Tensor (*)(const Tensor&, const Tensor&, Caller);

// Combines `total` and `value` leaf by leaf. If clients' shapes differ it fails, and never
// broadcasts.
Expr CombineLeaves(const Expr& total, const Expr& value, Combine combine) {
  return MapTensors(total, value, [combine](const Tensor& a, const Tensor& b) {
    return combine(a, ExpectShape(b, ShapeOf(a)), {});
  });
}

Expr AddLeaves(const Expr& total, const Expr& value) { return CombineLeaves(total, value, Add); }

bool IsIntegerLeaf(const Type& leaf) { return IsInteger(leaf.spec().dtype); }

// A sum of integers may wrap around, so each element has a count beside it: plus one for each
// upward wrap, and minus one for each downward wrap. The true total fits if and only if that count
// ends at zero, whatever the order of the clients.
Expr WithWraps(const Expr& value, std::vector<Expr> wraps) {
  return MakeStruct({value, MakeStruct(std::move(wraps))}, {"sum", "wraps"});
}

Type WithWraps(const Type& value) {
  std::vector<Type> wraps;
  for (const Type& leaf : Leaves(value)) {
    if (!IsIntegerLeaf(leaf)) continue;
    TensorSpec spec = Strong(leaf).spec();
    spec.dtype = DType::kInt32;
    wraps.push_back(Type::Tensor(std::move(spec)));
  }
  return Type::Struct({value, Type::Struct(std::move(wraps))}, {"sum", "wraps"});
}

Tensors IntegersOf(const Expr& value) {
  Tensors integers;
  for (const Expr& leaf : Leaves(value)) {
    if (IsIntegerLeaf(leaf.type())) integers.push_back(ToTensor(leaf));
  }
  return integers;
}

Expr WithNoWraps(const Expr& value) {
  std::vector<Expr> wraps;
  for (const Tensor& x : IntegersOf(value))
    wraps.push_back(ToExpr(Strong(ZerosLike(x, DType::kInt32))));
  return WithWraps(value, std::move(wraps));
}

Expr AddWithWraps(const Expr& left, const Expr& right) {
  const Expr sum = AddLeaves(Select(left, 0), Select(right, 0));
  const Tensors before = IntegersOf(Select(left, 0)), added = IntegersOf(Select(right, 0));
  const Tensors after = IntegersOf(sum),
                earlier = IntegersOf(AddLeaves(Select(left, 1), Select(right, 1)));
  std::vector<Expr> wraps;
  for (size_t i = 0; i < after.size(); ++i) {
    // If there is no wrap, the sum decreases if and only if the added value is negative.
    const Tensor fell = AsType(after[i] < before[i], DType::kInt32);
    wraps.push_back(ToExpr(earlier[i] + fell - AsType(added[i] < 0, DType::kInt32)));
  }
  return WithWraps(sum, std::move(wraps));
}

class Lowering : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  using Body = Builder::Body;

  Expr OnIntrinsic(IntrinsicId id, const Expr& argument, const std::string& /*name*/) override {
    const std::string name(Info(id).name);
    const bool adds =
        id == IntrinsicId::kSum || id == IntrinsicId::kMean || id == IntrinsicId::kWeightedMean;
    if (adds && Has16BitLeaf(Info(id).result(argument.type()).member()))
      return In32Bits(id, argument);
    switch (id) {
      case IntrinsicId::kSum:
        return CheckedSum(argument, name);
      case IntrinsicId::kMin:
        return Extreme(argument, Minimum, name);
      case IntrinsicId::kMax:
        return Extreme(argument, Maximum, name);
      case IntrinsicId::kMean:
      case IntrinsicId::kWeightedMean:
        return Mean(id, argument);
      case IntrinsicId::kSecureSum:
        return SecureSum(argument, name);
      case IntrinsicId::kReveal:
        return Reveal(argument);
      default:
        return builder().Call(id, argument, name);
    }
  }

  Expr Local(const Type& parameter, Body body) {
    return builder().Function(Builder::ScopeKind::kLocal, parameter, body);
  }

  static bool Has16BitLeaf(const Type& type) {
    return std::ranges::any_of(Leaves(type),
                               [](const Type& leaf) { return Has16Bits(leaf.spec().dtype); });
  }

  // Adds up in float32, and rounds only the result.
  Expr In32Bits(IntrinsicId id, const Expr& argument) {
    const auto map = [this](const Expr& placed, Body body) {
      return builder().Call(IntrinsicId::kMap,
                            MakeStruct({Local(placed.type().member(), body), placed}));
    };
    const bool weighted = id == IntrinsicId::kWeightedMean;
    const Expr wide = map(weighted ? Select(argument, 0) : argument, [](const Expr& value) {
      return MapTensors(
          value, [](const Tensor& x) { return Cast(x, ComputedDType(x.dtype()), x.weak()); });
    });
    const Expr total =
        OnIntrinsic(id, weighted ? MakeStruct({wide, Select(argument, 1)}) : wide, "");
    const Expr like = MakePattern("", Info(id).result(argument.type()).member());
    return map(total, [&](const Expr& value) {
      return MapTensors(like, value, [](const Tensor& wanted, const Tensor& x) {
        return Cast(x, wanted.dtype(), x.weak());
      });
    });
  }

  // Folds pairs of a `total` and a `count`, which is zero only while the total is empty. An empty
  // total is replaced and not combined, because it may have the wrong shape, and this also saves a
  // copy.
  struct Counted {
    std::string name;
    Type type;
    std::function<Expr(const Expr& total, const Expr& value)> combine;
    // Makes a total of one client's value.
    Expr (*start)(const Expr& value) = [](const Expr& value) { return value; };
  };

  Expr Join(const Counted& fold, const Expr& left, const Expr& right) {
    const auto is_empty = [](const Expr& side) { return Equal(ToTensor(Select(side, 1)), 0); };
    return builder().Branch(
        is_empty(right), [&] { return left; },
        [&] {
          return builder().Branch(
              is_empty(left), [&] { return right; },
              [&] {
                const Expr total = fold.combine(Select(left, 0), Select(right, 0));
                const Tensor count = ToTensor(Select(left, 1)) + ToTensor(Select(right, 1));
                return MakeStruct({total, ToExpr(count)}, fold.type.names());
              });
        });
  }

  Expr Aggregate(const std::string& name, const Expr& value, const Type& type, Body accumulate,
                 Body merge, Body report) {
    return builder().Call(
        IntrinsicId::kAggregate,
        MakeStruct({value, PlaceholderOf(type),
                    Local(Type::Struct({type, value.type().member()}), accumulate),
                    Local(Type::Struct({type, type}), merge), Local(type, report)}),
        name);
  }

  Expr Fold(const Counted& fold, const Expr& value, Body report) {
    return Aggregate(
        fold.name, value, fold.type,
        [&](const Expr& pair) {
          const Expr one = MakeStruct(
              {fold.start(Select(pair, 1)), ToExpr(Tensor::Scalar<int64_t>(1))}, fold.type.names());
          return Join(fold, Select(pair, 0), one);
        },
        [&](const Expr& pair) { return Join(fold, Select(pair, 0), Select(pair, 1)); }, report);
  }

  static Type WithCount(const Type& total) {
    return Type::Struct({total, Type::Scalar(DType::kInt64)}, {"value", "clients"});
  }

  static bool IsStatic(const Type& type) { return StaticBytes(type).has_value(); }

  // `sum` has the type of the total alone. It needs a count only if that has no fixed shape.
  Expr Total(Counted sum, const Expr& value, Body report) {
    if (!IsStatic(sum.type)) {
      sum.type = WithCount(sum.type);
      return Fold(sum, value, [&](const Expr& folded) { return report(Select(folded, 0)); });
    }
    return Aggregate(
        sum.name, value, sum.type,
        [&](const Expr& pair) { return sum.combine(Select(pair, 0), sum.start(Select(pair, 1))); },
        [&](const Expr& pair) { return sum.combine(Select(pair, 0), Select(pair, 1)); }, report);
  }

  // This sum lets integers wrap around, as masked words and shares must.
  Expr Sum(const Expr& value, const std::string& name) {
    return Total({name, value.type().member(), AddLeaves}, value,
                 [](const Expr& total) { return total; });
  }

  Expr CheckedSum(const Expr& value, const std::string& name) {
    const Type& type = value.type().member();
    if (std::ranges::none_of(Leaves(type), IsIntegerLeaf)) return Sum(value, name);
    return Total({name, WithWraps(type), AddWithWraps, WithNoWraps}, value, [&](const Expr& total) {
      const Tensors sums = IntegersOf(Select(total, 0)), wraps = IntegersOf(Select(total, 1));
      for (size_t i = 0; i < sums.size(); ++i) {
        const DType dtype = sums[i].dtype();
        Require(builder(), All(Equal(wraps[i], 0)),
                absl::StrCat(name, " overflows: the total does not fit in ", dtype,
                             "; convert the clients' values first, with tb.astype(x, ",
                             dtype == DType::kInt64 ? "float64" : "int64", ")"));
      }
      return Select(total, 0);
    });
  }

  Expr SecureSum(const Expr& value, const std::string& name) {
    const Expr number = ToExpr(Tensor::Scalar(secure_sums_++));
    const Expr total =
        Sum(builder().Call(IntrinsicId::kMask, MakeStruct({value, number}), name), name);
    return builder().Call(IntrinsicId::kUnmask, MakeStruct({total, number}), name);
  }

  // The server adds up the parties' shares of the secret leaves, and decodes them.
  Expr Reveal(const Expr& value) {
    std::vector<Expr> leaves = Leaves(value);
    const auto is_secret = [](const Expr& leaf) { return leaf.type().has_secret(); };
    std::vector<Expr> secrets, others;
    std::ranges::partition_copy(leaves, std::back_inserter(secrets), std::back_inserter(others),
                                is_secret);
    const Expr rest = builder().Call(IntrinsicId::kValueAtServer, MakeStruct(others));
    const Expr sums =
        secrets.empty()
            ? rest
            : Sum(builder().Call(IntrinsicId::kOpen, MakeStruct(secrets), "reveal"), "reveal");
    const Expr both = builder().Call(IntrinsicId::kZip, MakeStruct({sums, rest}));
    const Expr decode = Local(both.type().member(), [&](const Expr& given) {
      const Tensor bits = ToTensor(MakeData(Data::Source::kFractionBits));
      int64_t next_secret = 0, next_other = 0;
      for (Expr& leaf : leaves) {
        leaf = !is_secret(leaf)
                   ? Select(Select(given, 1), next_other++)
                   : ToExpr(secret::Decode(ToTensor(Select(Select(given, 0), next_secret++)),
                                           leaf.type().spec().dtype, bits));
      }
      return Assemble(value.type(), leaves);
    });
    return builder().Call(IntrinsicId::kMap, MakeStruct({decode, both}));
  }

  Expr Extreme(const Expr& value, Combine combine, const std::string& name) {
    const auto of_two = [combine](const Expr& a, const Expr& b) {
      return CombineLeaves(a, b, combine);
    };
    return Fold({name, WithCount(value.type().member()), of_two}, value, [&](const Expr& folded) {
      Require(builder(), ToTensor(Select(folded, 1)) > 0, name + " over no clients has no value");
      return Select(folded, 0);
    });
  }

  // The accumulator is the weighted total, and the total weight. Weights are never negative, so
  // the total weight is zero only while nothing has been added.
  Expr Mean(IntrinsicId id, const Expr& argument) {
    const bool weighted = id == IntrinsicId::kWeightedMean;
    const Type total = Info(id).result(argument.type()).member();
    const Counted fold{"federated_mean",
                       Type::Struct({total, Type::Scalar(DType::kFloat64)}, {"total", "weight"}),
                       AddLeaves};
    const auto accumulate = [&](const Expr& pair) {
      const Expr sum = Select(pair, 0);
      const Expr x = weighted ? Select(Select(pair, 1), 0) : Select(pair, 1);
      const Tensor weight =
          AsType(weighted ? ToTensor(Select(Select(pair, 1), 1)) : 1, DType::kFloat64);
      Require(builder(), (weight >= 0) & IsFinite(weight),
              "the weight of a federated_mean must be finite and not negative");
      return AddWeighted(fold, sum, x, weight);
    };
    return Aggregate(
        fold.name, weighted ? builder().Call(IntrinsicId::kZip, argument) : argument, fold.type,
        accumulate, [&](const Expr& pair) { return Join(fold, Select(pair, 0), Select(pair, 1)); },
        [&](const Expr& sum) {
          const Tensor weight = ToTensor(Select(sum, 1));
          Require(builder(), weight > 0,
                  "federated_mean has nothing to divide by: there are no clients, or no weight");
          return MapTensors(Select(sum, 0),
                            [&](const Tensor& x) { return x / AsType(weight, x.dtype()); });
        });
  }

  Expr AddWeighted(const Counted& fold, const Expr& sum, const Expr& x, const Tensor& weight) {
    const auto scaled = [&] {
      return MapTensors(Select(sum, 0), x, [&](const Tensor& total, const Tensor& value) {
        const Tensor converted = AsType(value, total.dtype());
        return weight.is_dense() ? converted : converted * AsType(weight, total.dtype());
      });
    };
    // A client with no weight adds nothing, even if its value is NaN, as a mean over no rows is.
    return builder().Branch(
        Equal(weight, 0), [&] { return sum; },
        [&] {
          if (!IsStatic(fold.type)) {
            return Join(fold, sum, MakeStruct({scaled(), ToExpr(weight)}, fold.type.names()));
          }
          // The product and the sum are in one block, so that they take one pass over memory.
          const Expr total = AddLeaves(Select(sum, 0), scaled());
          return MakeStruct({total, ToExpr(ToTensor(Select(sum, 1)) + weight)}, fold.type.names());
        });
  }

  int64_t secure_sums_ = 0;
};

}  // namespace

Expr LowerAggregations(const Expr& lambda) {
  // Pruning first lets an unused aggregation go, before it gains an assertion that would keep it.
  const Expr pruned = Normalize(lambda);
  Builder builder;
  return Prune(Lowering(builder).Rewrite(pruned));
}

}  // namespace tributary::ir
