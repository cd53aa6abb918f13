#include "compiler/frontend/calls/memoized_calls.h"

#include <algorithm>

#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/passes/rewriter.h"
#include "tensor/ragged/kind.h"

namespace tributary::frontend {
namespace {

// A function that emits fewer bindings is always traced in place.
constexpr int64_t kLarge = 40;
// A call whose arguments have more parts than this is also traced in place.
constexpr int64_t kMaxParts = 10'000;

bool GuidesDerivative(const ir::Expr& node) {
  const std::optional<ir::IntrinsicId> id = ir::CalledIntrinsic(node);
  return id == ir::IntrinsicId::kCustom || id == ir::IntrinsicId::kCheckpoint;
}

}  // namespace

// A text that describes everything that tracing can observe about a value: its containers and
// constants, the types of its run-time leaves, and which of those leaves are identical.
class MemoizedCalls::Pattern {
 public:
  // `born` is given for a result. Its containers must be no older than that, and hold only data.
  explicit Pattern(const Object& value, std::optional<int64_t> born = {}) : born_(born) {
    Add(value, 0);
  }

  // A call that passes both an array and a size is not memoized, because the callee would no longer
  // know that the size is that array's.
  bool is_memoizable() const { return is_plain_ && (born_ || !has_index_ || !has_open_array_); }
  const std::string& text() const { return text_; }
  const Objects& held() const { return held_; }
  // For each run-time leaf, the index of the first leaf that is identical to it.
  const std::vector<int>& firsts() const { return firsts_; }

 private:
  void AddIdentity(const Object& value) {
    absl::StrAppend(&text_, "@", reinterpret_cast<uintptr_t>(value.identity()), ";");
    held_.push_back(value);
  }

  void AddTensor(const Object& value) {
    const Tensor& x = *value.As<Tensor>();
    absl::StrAppend(&text_, x.spec(), x.weak() ? "~" : ":");
    if (!x.is_dense()) {
      firsts_.push_back(places_.try_emplace(x.kind()->identity(), firsts_.size()).first->second);
      absl::StrAppend(&text_, "?", firsts_.back(), ";");
      has_index_ |= x.weak() && x.dtype() == DType::kInt64;
      has_open_array_ |= !x.spec().is_static();
    } else if (x.rank() == 0 && x.dtype() != DType::kString) {
      absl::StrAppend(&text_, "=", x.bytes());
    } else if (!born_) {
      AddIdentity(value);
    }
  }

  const Object& Contents(const CellPtr& cell) {
    is_plain_ &=
        cells_.insert(cell.get()).second && cell->birth() >= born_.value_or(0) && !cell->frozen();
    return cell->value();
  }

  void Add(const Object& value, int depth) {
    ++parts_;
    is_plain_ &= depth < ir::kMaxTypeDepth && parts_ < kMaxParts && !value.As<Opaque>() &&
                 !value.As<Unusable>() && !value.As<Grown>() &&
                 !(value.As<Tensor>() && value.As<Tensor>()->kind<ragged::Size>());
    if (!is_plain_) return;
    if (value.As<Tensor>()) return AddTensor(value);
    if (const auto* text = value.As<Str>())
      return absl::StrAppend(&text_, text->text.size(), "'", text->text);
    if (value.As<List>() || value.As<Dict>()) {
      text_ += '[';
      return Add(Contents(value.As<List>() ? value.As<List>()->cell : value.As<Dict>()->cell),
                 depth);
    }
    if (const auto* entries = value.As<Entries>()) {
      is_plain_ &= entries->has_order;
      text_ += '{';
      return Add(Tuple{{Tuple{entries->keys}, Tuple{entries->values}}}, depth);
    }
    if (const auto* tuple = value.As<Tuple>()) {
      AddIdentity(tuple->record_class);
      for (const Object& item : tuple->items) Add(item, depth + 1);
      text_ += ')';
    } else if (const auto* op = value.As<OpFunction>(); op && !born_) {
      absl::StrAppend(&text_, op->op->name(), ";");
    } else if (value.As<None>()) {
      text_ += "None";
    } else {
      is_plain_ &= !born_;
      AddIdentity(value);
    }
  }

  std::optional<int64_t> born_;
  std::string text_;
  Objects held_;
  std::vector<int> firsts_;
  absl::flat_hash_map<const void*, int> places_;
  absl::flat_hash_set<const Cell*> cells_;
  int64_t parts_ = 0;
  bool is_plain_ = true;
  bool has_index_ = false;
  bool has_open_array_ = false;
};

Object MemoizedCalls::Call(const Object& callee, const Objects& arguments) {
  const Function& function = *callee.As<Function>();
  if (!large_.contains(&function) || !in_.builder().in_scope())
    return CallInPlace(callee, arguments);
  const Pattern pattern(Tuple{{callee, Tensor(in_.builder().derivatives()), Tuple{arguments}}});
  const auto known = known_.find(pattern.text());
  if (!pattern.is_memoizable() || known == known_.end()) return CallInPlace(callee, arguments);
  Specialisation& same = known->second;
  if (same.result.empty()) return in_.CallBound(function, arguments);

  const TreeTemplate holes(in_, Tuple{arguments}, IsTraced);
  if (!same.memo || !AreUnchanged(same.memo->read)) {
    // Clearing the result stops a recursive call from trying to memoize the function again.
    const std::string expected = std::exchange(same.result, "");
    std::optional<Memo> memo = Memoize(function, holes, pattern, expected);
    if (!memo) return in_.CallBound(function, arguments);
    same.result = expected;
    same.memo.emplace(*std::move(memo));
  }
  return CallMemoized(*same.memo, holes);
}

Object MemoizedCalls::CallInPlace(const Object& callee, const Objects& arguments) {
  const int64_t emitted = in_.builder().emitted();
  const int64_t forbidden = forbidden_;
  const int64_t start = in_.store().now();
  Object result = in_.CallBound(*callee.As<Function>(), arguments);
  if (in_.builder().emitted() - emitted < kLarge || forbidden_ != forbidden) return result;
  const Pattern given(Tuple{{callee, Tensor(in_.builder().derivatives()), Tuple{arguments}}});
  const Pattern returned(result, start);
  if (given.is_memoizable() && returned.is_memoizable()) {
    large_.insert(callee.As<Function>());
    known_.try_emplace(given.text(), given.held(), returned.text());
  }
  return result;
}

std::optional<MemoizedCalls::Memo> MemoizedCalls::Memoize(const Function& function,
                                                          const TreeTemplate& arguments,
                                                          const Pattern& pattern,
                                                          const std::string& expected) {
  ir::Builder& builder = in_.builder();
  const int64_t forbidden = forbidden_;
  const Store::Reads reads(in_.store());
  // The function will serve every call, so its locations must not mention this one.
  const auto nowhere = builder.At({});
  std::optional<TreeTemplate> result;
  std::vector<int> sources;
  const auto trace = [&](const ir::Expr& parameter) {
    std::vector<ir::Expr> places;
    for (const int first : pattern.firsts()) places.push_back(ir::Select(parameter, first));
    const Object given = arguments.Fill(ir::MakeStruct(places));
    const int64_t start = in_.store().now();
    const Object returned = in_.Isolated([&] { return in_.CallBound(function, *ItemsOf(given)); });
    if (const Pattern own(returned, start); own.is_memoizable() && own.text() == expected)
      result.emplace(in_, returned, IsTraced);
    for (const ir::Expr& hole : ir::Leaves(result ? result->holes() : ir::MakeStruct({}))) {
      sources.push_back(static_cast<int>(std::ranges::find(places, hole) - places.begin()));
      if (sources.back() == std::ssize(places)) places.push_back(hole);
    }
    return ir::MakeStruct({places.begin() + std::ssize(pattern.firsts()), places.end()});
  };
  std::optional<ir::Expr> lambda;
  try {
    lambda = builder.Function(ir::Builder::ScopeKind::kLocal, arguments.holes().type(), trace);
  } catch (const Error&) {
    // The caller now traces the function in place. That either succeeds, if memoization was the
    // cause, or gives the same error with the chain of calls.
    return std::nullopt;
  }
  if (!result || forbidden_ != forbidden || !ir::FreeVariables(*lambda).empty() ||
      ir::Contains(*lambda, GuidesDerivative)) {
    return std::nullopt;
  }
  // Unused inputs are dropped, so they need not be computed or sent to where the function runs.
  const ir::Expr normal = ir::Normalize(*lambda);
  const ir::Expr& body = normal.As<ir::Lambda>()->body;
  const std::vector<ir::Expr> free = ir::FreeVariables(body);
  const ir::ExprSet used(free.begin(), free.end());
  std::vector<int> inputs;
  std::vector<ir::Expr> parameters;
  int next = 0;
  for (const ir::Expr& variable : ir::Leaves(ir::ParameterOf(normal))) {
    if (used.contains(variable)) {
      inputs.push_back(next);
      parameters.push_back(variable);
    }
    ++next;
  }
  const ir::Expr narrow =
      ir::MakeLambda(ir::MakeStruct(std::move(parameters)), body, function.definition->location);
  return Memo{ir::MakeMemoizedFunction(function.definition->signature.name, narrow),
              std::move(inputs), *std::move(result), std::move(sources), reads.cells()};
}

Object MemoizedCalls::CallMemoized(const Memo& memo, const TreeTemplate& arguments) {
  std::vector<ir::Expr> places = ir::Leaves(arguments.holes());
  const auto pick = [&places](const std::vector<int>& indices) {
    std::vector<ir::Expr> picked;
    picked.reserve(indices.size());
    for (const int index : indices) picked.push_back(places[index]);
    return ir::MakeStruct(std::move(picked));
  };
  const ir::Expr call = ir::MakeCall(memo.function, pick(memo.inputs), in_.builder().location());
  std::ranges::copy(ir::Leaves(in_.builder().Emit(call)), std::back_inserter(places));
  return memo.result.Fill(pick(memo.sources));
}

}  // namespace tributary::frontend
