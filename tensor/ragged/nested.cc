#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "tensor/kind.h"
#include "tensor/ragged.h"
#include "tensor/ragged/rows.h"

namespace tributary::ragged {
namespace {

constexpr const char* kValid =
    "a ragged tensor is made from a list of arrays, or of such lists all nested equally deep. The "
    "arrays agree in rank, dtype, kind, layout, device and requires_grad, and in every dimension "
    "but the first. Any list may be empty. An array has height 0, and a list one more than its "
    "items, so an empty row among arrays is an empty array";

// Taking one operand's gradient out of a concatenation costs as much as there are operands.
constexpr int64_t kJoinedAtOnce = 64;

struct Property {
  const char* name;
  std::string (*of)(const Tensor&);
};

// Python's numbers take the dtype of those beside them, so they are compared apart.
constexpr auto kProperties = std::to_array<Property>({
    {"rank", [](const Tensor& x) { return absl::StrCat(x.rank()); }},
    {"layout", [](const Tensor& x) { return x.layout(); }},
    {"ragged depth", [](const Tensor& x) { return absl::StrCat(int{x.spec().ragged_depth}); }},
    {"kind", KindName},
    {"device", [](const Tensor& x) { return x.device(); }},
    {"requires_grad",
     [](const Tensor& x) { return std::string(x.requires_grad() ? "true" : "false"); }},
});

// Goes through nested lists in order, and gathers their constituents and lengths.
class Survey {
 public:
  explicit Survey(const Nested& rows) {
    if (rows.tensor) {
      fault_ = "the rows must be a list, not one array";
    } else if (Visit(rows) && height_ == 1 && !constituents_.empty() && common_.is_scalar()) {
      fault_ = "rows[0] is a scalar, but a row needs a dimension";
    }
  }

  std::optional<std::string> fault() const {
    return fault_.empty() ? std::nullopt : std::optional(fault_);
  }

  Tensor Build(const TensorSpec& element) && {
    if (constituents_.empty()) common_ = element;
    if (common_.weak && IsFloating(common_.dtype)) common_.dtype = DType::kFloat32;
    // With no constituent, `[[], []]` is two empty rows, as it is two lists of scalars.
    const bool are_rows = constituents_.empty() ? lengths_.size() == 1 : !common_.is_scalar();
    Tensor result = Values();
    if (are_rows) result = Rows::OfLengths(result, RowLengths()).Packed();
    for (size_t level = lengths_.size(); level-- > 1;)
      result = Rows::OfLengths(result, Integers(lengths_[level])).Packed();
    return result;
  }

 private:
  using Path = std::vector<int64_t>;

  static std::string Name(const Path& path) {
    return path.empty() ? "rows" : absl::StrCat("rows[", absl::StrJoin(path, "]["), "]");
  }
  static Tensor Integers(const std::vector<int64_t>& all) {
    return Tensor::Of<int64_t>({std::ssize(all)}, all);
  }

  template <typename Own, typename Other>
  bool Differs(std::string_view what, const Own& own, const Other& other, const Path& other_path) {
    fault_ = absl::StrCat(Name(path_), " has ", what, " ", own, ", but ", Name(other_path), " has ",
                          what, " ", other);
    return false;
  }

  // The first constituent settles the height. Until then, empty lists give only a least one.
  bool CheckHeight(bool is_list) {
    const int own = static_cast<int>(path_.size()) + is_list;
    const bool is_settled = !constituents_.empty();
    if (is_list ? (is_settled && own > height_)
                : (own < height_ || (is_settled && own > height_))) {
      const auto parting = std::ranges::mismatch(path_, tallest_).in1 - path_.begin() + 1;
      path_.resize(parting);
      tallest_.resize(parting);
      return Differs("height", own - parting, height_ - parting, tallest_);
    }
    if (!is_settled && own >= height_) {
      height_ = own;
      tallest_ = path_;
    }
    return true;
  }

  bool Visit(const Nested& node) {
    if (path_.size() > kMaxRank) {
      fault_ = absl::StrCat(Name(path_), " is nested more than ", kMaxRank, " deep");
      return false;
    }
    if (!CheckHeight(!node.tensor)) return false;
    if (node.tensor) return Add(*node.tensor);
    lengths_.resize(std::max(lengths_.size(), path_.size() + 1));
    lengths_[path_.size()].push_back(std::ssize(node.items));
    path_.push_back(0);
    for (const Nested& item : node.items) {
      if (!Visit(item)) return false;
      ++path_.back();
    }
    path_.pop_back();
    return true;
  }

  bool Add(const Tensor& x) {
    if (!x.defined()) {
      fault_ = Name(path_) + " is not defined";
      return false;
    }
    constituents_.push_back(x);
    if (constituents_.size() == 1) {
      common_ = x.spec();
      typed_ = path_;
      return true;
    }
    for (const auto& [name, of] : kProperties) {
      if (of(x) != of(constituents_[0]))
        return Differs(name, of(x), of(constituents_[0]), tallest_);
    }
    for (int axis = 1; axis < x.rank(); ++axis) {
      const std::optional<int64_t> dim = Unify(x.dims()[axis], common_.dims[axis]);
      if (!dim) return Differs("shape", ToString(x.dims()), ToString(common_.dims), tallest_);
      common_.dims[axis] = *dim;
    }
    return AddDType(x.spec());
  }

  bool AddDType(const TensorSpec& x) {
    const bool is_text = (x.dtype == DType::kString) != (common_.dtype == DType::kString);
    const DType dtype = is_text ? DType::kString : CommonDType(common_, x);
    if (is_text || (!x.weak && x.dtype != dtype) || (!common_.weak && common_.dtype != dtype))
      return Differs("dtype", x.dtype, common_.dtype, typed_);
    if (common_.weak) typed_ = path_;
    common_.dtype = dtype;
    common_.weak &= x.weak;
    return true;
  }

  static Tensor Joined(Tensors parts) {
    while (std::ssize(parts) > kJoinedAtOnce) {
      Tensors groups;
      for (int64_t i = 0; i < std::ssize(parts); i += kJoinedAtOnce) {
        const auto first = parts.begin() + i;
        groups.push_back(Concat({first, first + std::min(kJoinedAtOnce, parts.end() - first)}));
      }
      parts = std::move(groups);
    }
    return Concat(parts);
  }

  Tensor Values() const {
    if (constituents_.empty()) {
      TensorSpec none = common_;
      RequireRows(none);
      none.dims[0] = kUnknown;
      return Placeholder(none);
    }
    Tensors parts;
    parts.reserve(constituents_.size());
    for (const Tensor& x : constituents_)
      parts.push_back(x.rank() > 0 ? x : ExpandDims(AsType(x, common_.dtype), 0));
    return Joined(std::move(parts));
  }

  Tensor RowLengths() const {
    std::vector<int64_t> known;
    known.reserve(constituents_.size());
    for (const Tensor& x : constituents_) known.push_back(x.dims()[0]);
    if (std::ranges::count(known, kUnknown) == 0) return Integers(known);
    Tensors lengths;
    lengths.reserve(constituents_.size());
    for (const Tensor& x : constituents_) lengths.push_back(Dim(x, 0));
    return Stack(lengths);
  }

  Path path_;
  int height_ = 0;
  Path tallest_;  // The item that set the height: the first constituent, if there is one.
  Path typed_;    // The item that set the dtype.
  TensorSpec common_;
  Tensors constituents_;
  std::vector<std::vector<int64_t>> lengths_;  // The lengths of the lists, by depth.
  std::string fault_;
};

}  // namespace

std::optional<std::string> Explain(const Nested& rows) {
  const std::optional<std::string> fault = Survey(rows).fault();
  return fault ? std::optional(absl::StrCat(*fault, "; ", kValid)) : std::nullopt;
}

bool IsValid(const Nested& rows) { return !Survey(rows).fault(); }

Tensor FromRows(const Nested& rows, const TensorSpec& element) {
  Survey survey(rows);
  if (survey.fault()) throw Error("ragged", *survey.fault()).Help(kValid);
  return std::move(survey).Build(element);
}

}  // namespace tributary::ragged
