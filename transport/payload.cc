#include "transport/payload.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "tensor/ragged/kind.h"
#include "tensor/storage/block_cache.h"

namespace tributary {
namespace {

// gRPC lets go of the last chunk on a thread of its own.
absl::Cord Share(const Tensor& tensor) {
  return absl::MakeCordFromExternal(tensor.bytes(), [held = tensor]() mutable {
    const WithoutBlockCache uncached;
    held = Tensor();
  });
}

TensorSpec OffsetsSpec() { return {DType::kInt64, {kUnknown}}; }

struct Writer {
  void AddSize(int64_t size) const {
    bytes.Append(std::string_view(reinterpret_cast<const char*>(&size), sizeof size));
  }

  void AddTensor(const Tensor& tensor, const TensorSpec& spec) const {
    if (spec.ragged_depth > 0) {
      AddTensor(ragged::PartsOf(tensor).offsets, OffsetsSpec());
      return AddTensor(ragged::PartsOf(tensor).values, ragged::SpecInside(spec));
    }
    for (int i = 0; i < spec.rank(); ++i) {
      if (spec.dims[i] == kUnknown) AddSize(tensor.dims()[i]);
    }
    if (tensor.dtype() == DType::kString) {
      for (const std::string& text : tensor.values<std::string>()) {
        AddSize(std::ssize(text));
        bytes.Append(text);
      }
    } else if (tensor.bytes().size() < kLeastBlockBytes) {
      bytes.Append(tensor.bytes());
    } else if (blocks != nullptr) {
      blocks->push_back({tensor});
    } else {
      bytes.Append(Share(tensor));
    }
  }

  void AddValue(const Value& value, const ir::Type& type) const {
    const Leaf* leaf = value.data();
    for (const ir::Type& part : ir::Leaves(type)) {
      if (part.is_tensor()) {
        AddTensor(leaf++->tensor, part.spec());
        continue;
      }
      AddSize(leaf->list.size());
      for (const List* list = &leaf++->list; list->size() > 0; list = &list->rest())
        AddValue(list->first(), part.member());
    }
  }

  absl::Cord& bytes;
  std::vector<Payload::Block>* blocks = nullptr;
};

[[noreturn]] void Malformed(const char* fault) {
  throw Error("malformed", "a value that arrived ", fault);
}

}  // namespace

int64_t Payload::size() const {
  size_t bytes = rest.size();
  for (const Block& block : blocks) bytes += block.elements.bytes().size();
  return static_cast<int64_t>(bytes);
}

absl::Cord Payload::Join() const {
  absl::Cord all;
  for (const Block& block : blocks) {
    if (!block.is_held) all.Append(Share(block.elements));
  }
  all.Append(rest);
  return all;
}

void AppendValue(const Value& value, const ir::Type& type, Payload& payload) {
  Writer{payload.rest, &payload.blocks}.AddValue(value, type);
}

void AppendValue(const Value& value, const ir::Type& type, absl::Cord& bytes) {
  Writer{bytes}.AddValue(value, type);
}

PayloadReader::PayloadReader(Payload payload) : payload_(std::move(payload)), has_blocks_(true) {
  if (payload_.fault) std::rethrow_exception(payload_.fault);
}

void PayloadReader::Copy(void* to, size_t bytes) {
  if (bytes > payload_.rest.size()) Malformed("is shorter than its type");
  auto* next = static_cast<char*>(to);
  size_t left = bytes;
  for (auto chunk = payload_.rest.chunk_begin(); left > 0; ++chunk) {
    const size_t count = std::min(left, chunk->size());
    next = std::copy_n(chunk->begin(), count, next);
    left -= count;
  }
  payload_.rest.RemovePrefix(bytes);
}

int64_t PayloadReader::ReadSize() {
  int64_t size = 0;
  Copy(&size, sizeof size);
  if (size < 0) Malformed("has a negative size");
  return size;
}

Tensor PayloadReader::ReadTensor(TensorSpec spec) {
  if (spec.ragged_depth > 0) {
    const Tensor offsets = ReadTensor(OffsetsSpec());
    return ragged::Store(ReadTensor(ragged::SpecInside(spec)), offsets);
  }
  for (int64_t& dim : spec.dims) {
    if (dim == kUnknown) dim = ReadSize();
  }
  CheckValid(spec);
  Tensor tensor = ReadElements(std::move(spec));
  if (tensor.dtype() == DType::kBool &&
      std::ranges::any_of(tensor.bytes(), [](uint8_t b) { return b > 1; })) {
    Malformed("has a boolean that is neither 0 nor 1");
  }
  return tensor;
}

Tensor PayloadReader::ReadElements(TensorSpec spec) {
  const bool strings = spec.dtype == DType::kString;
  const size_t bytes = spec.size() * (strings ? sizeof(int64_t) : Width(spec.dtype));
  if (has_blocks_ && !strings && bytes >= kLeastBlockBytes) {
    if (next_block_ == payload_.blocks.size()) Malformed("is shorter than its type");
    const Tensor block = std::move(payload_.blocks[next_block_++].elements);
    if (block.dtype() != spec.dtype || block.size() != spec.size())
      Malformed("has an array of another type or size");
    return block.View(std::move(spec));
  }
  if (bytes > payload_.rest.size()) Malformed("is shorter than its type");
  Tensor tensor = Tensor::Allocate(std::move(spec));
  if (!strings) Copy(tensor.mutable_data(), bytes);
  for (int64_t i = 0; strings && i < tensor.size(); ++i) {
    const size_t length = ReadSize();
    if (length > payload_.rest.size()) Malformed("is shorter than its type");
    std::string& text = tensor.mutable_data<std::string>()[i];
    text.resize(length);
    Copy(text.data(), length);
  }
  return tensor;
}

Value PayloadReader::Read(const ir::Type& type) {
  Value value;
  for (const ir::Type& part : ir::Leaves(type)) {
    if (part.is_tensor()) {
      value.push_back({ReadTensor(part.spec())});
      continue;
    }
    const int64_t length = ReadSize();
    if (length >
        std::max<int64_t>(payload_.rest.size() + payload_.blocks.size(), List::kMaxEmptyElements))
      Malformed("is shorter than its type");
    value.push_back({.list = List::Of(ReadEach(part.member(), length))});
  }
  return value;
}

std::vector<Value> PayloadReader::ReadEach(const ir::Type& type, size_t count) {
  std::vector<Value> values;
  while (values.size() < count) values.push_back(Read(type));
  return values;
}

void PayloadReader::ExpectEnd() const {
  if (!payload_.rest.empty() || next_block_ < payload_.blocks.size())
    Malformed("is longer than its type");
}

}  // namespace tributary
