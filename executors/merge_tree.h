#ifndef TRIBUTARY_EXECUTORS_MERGE_TREE_H_
#define TRIBUTARY_EXECUTORS_MERGE_TREE_H_

#include <bit>
#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"

namespace tributary {

// Merges numbered values along one fixed tree: 0 with 1 and 2 with 3, then those two results, and
// so on. The numbers alone decide what is merged with what. So anyone who holds some neighbouring
// values can do a part of the work, and the bits do not depend on who did.
//
// The operands of a merge are always neighbours, with the earlier on the left. The tree holds one
// value for each doubling of their number.
template <typename T>
class MergeTree {
 public:
  // The values from `first` to `last`, merged.
  struct Node {
    int64_t first;
    int64_t last;
    T value;
  };
  // It gets both operands, and the first number in the right one.
  using Merge = absl::FunctionRef<T(T left, T right, int64_t first)>;

  // The values before `begin` are someone else's.
  explicit MergeTree(int64_t begin = 0) : before_(begin - 1) {}

  // Nodes must come in order, and each must be one of the tree's. Numbers may be left out.
  void Add(Node node, Merge merge) {
    Collapse(Height(nodes_.empty() ? before_ : nodes_.back().last, node.first), merge);
    nodes_.push_back(std::move(node));
    Collapse(Height(nodes_.back().last, nodes_.back().last + 1), merge);
  }

  // Says that there is no later value anywhere. A tree that began at 0 then has one node.
  void End(Merge merge) { Collapse(kOutside, merge); }

  // Returns what cannot be merged further without other values.
  std::vector<Node> Take() { return std::exchange(nodes_, {}); }

 private:
  static constexpr int kOutside = 64;

  // The level of the tree at which two numbers meet.
  static int Height(int64_t a, int64_t b) { return std::bit_width(static_cast<uint64_t>(a ^ b)); }

  // Two nodes belong together if they meet below the level at which either meets anything else.
  void Collapse(int right_height, Merge merge) {
    for (size_t size = nodes_.size(); size > 1; --size) {
      Node& left = nodes_[size - 2];
      Node& right = nodes_[size - 1];
      const int left_height = Height(size > 2 ? nodes_[size - 3].last : before_, left.first);
      const int height = Height(left.last, right.first);
      if (height > left_height || height > right_height) return;
      left.value = merge(std::move(left.value), std::move(right.value), right.first);
      left.last = right.last;
      nodes_.pop_back();
    }
  }

  int64_t before_;
  std::vector<Node> nodes_;
};

// Returns the sizes of the nodes that remain of `count` values from `first` on, among `total`.
inline std::vector<int> NodeSizes(int first, int count, int total) {
  const auto nothing = [](std::monostate, std::monostate, int64_t) { return std::monostate(); };
  MergeTree<std::monostate> tree(first);
  for (int i = first; i < first + count; ++i) tree.Add({i, i}, nothing);
  if (first + count == total) tree.End(nothing);
  std::vector<int> sizes;
  for (const auto& node : tree.Take())
    sizes.push_back(static_cast<int>(node.last - node.first + 1));
  return sizes;
}

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_MERGE_TREE_H_
