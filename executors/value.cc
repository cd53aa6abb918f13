#include "executors/value.h"

#include <ranges>
#include <utility>

#include "data/partition/rows.h"
#include "tensor/core_functions.h"

namespace tributary {

struct List::Node {
  // One at a time, since freeing a long list by recursion would overflow the stack.
  ~Node() {
    for (std::shared_ptr<Node> next = std::move(rest.head_); next.use_count() == 1;) {
      next = std::shared_ptr<Node>(next->rest.head_);
    }
  }

  Value element;
  List rest;
  int64_t size;
};

List List::Of(std::vector<Value> elements) {
  List list;
  for (Value& element : std::views::reverse(elements)) list = list.Pushed(std::move(element));
  return list;
}

int64_t List::size() const { return head_ ? head_->size : 0; }

const Value& List::first() const { return head_->element; }

const List& List::rest() const { return head_->rest; }

List List::Pushed(Value element) const {
  List longer;
  longer.head_ =
      std::allocate_shared<Node>(BlockAllocator<Node>(), std::move(element), *this, size() + 1);
  return longer;
}

Value PlaceholderValue(const ir::Type& type) {
  Value value;
  for (const ir::Type& leaf : ir::Leaves(type))
    value.push_back({leaf.is_tensor() ? Placeholder(leaf.spec()) : Tensor()});
  return value;
}

int64_t BytesOf(const Value& value) {
  int64_t bytes = 0;
  for (const Leaf& leaf : value) {
    if (leaf.tensor.defined()) bytes += BytesOf(leaf.tensor);
    for (const List* list = &leaf.list; list->size() > 0; list = &list->rest())
      bytes += BytesOf(list->first());
  }
  return bytes;
}

Value ToValue(const std::vector<Tensor>& tensors) {
  Value value;
  value.reserve(tensors.size());
  for (const Tensor& tensor : tensors) value.push_back({tensor});
  return value;
}

Tensors ToTensors(std::span<const Leaf> leaves) {
  Tensors tensors;
  tensors.reserve(leaves.size());
  for (const Leaf& leaf : leaves) tensors.push_back(leaf.tensor);
  return tensors;
}

Value LeavesAtServer(std::span<const PlacedValue> values) {
  Value leaves;
  for (const PlacedValue& part : values) Append(leaves, part.value);
  return leaves;
}

}  // namespace tributary
