#ifndef TRIBUTARY_EXECUTORS_VALUE_H_
#define TRIBUTARY_EXECUTORS_VALUE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "compiler/ir/type.h"
#include "tensor/storage/block_cache.h"
#include "tensor/tensor.h"

namespace tributary {

struct Leaf;

// A local value, or the member of a placed one, as its leaves in order. The structs around them
// are in its type, which is always known, so they cost nothing at run time.
using Value = std::vector<Leaf, BlockAllocator<Leaf>>;

// A sequence or a stack: immutable, with constant-time access at the front and shared tails.
class List {
 public:
  // Elements can take no bytes at all, so the size of what is read does not bound their number.
  static constexpr int64_t kMaxEmptyElements = 1 << 20;

  List() = default;
  static List Of(std::vector<Value> elements);

  int64_t size() const;
  // Both require size() > 0.
  const Value& first() const;
  const List& rest() const;

  List Pushed(Value element) const;

 private:
  struct Node;

  std::shared_ptr<Node> head_;
};

// One of the two, by its type.
struct Leaf {
  Tensor tensor;
  List list;
};

inline void Append(Value& to, const Value& more) { to.insert(to.end(), more.begin(), more.end()); }

Value ToValue(const std::vector<Tensor>& tensors);
Tensors ToTensors(std::span<const Leaf> leaves);

// Zeros, with none along an unknown dimension. Other clients have this for a party's value.
Value PlaceholderValue(const ir::Type& type);
// Of its elements, wherever it is.
int64_t BytesOf(const Value& value);

// The argument or result of an entry point, for one leaf of its type: `per_client` if that is
// {T}@CLIENTS, and `value` otherwise.
struct PlacedValue {
  Value value;
  std::vector<Value> per_client;
};
using PlacedValues = std::vector<PlacedValue>;

// In order, and without the values for each client.
Value LeavesAtServer(std::span<const PlacedValue> values);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_VALUE_H_
