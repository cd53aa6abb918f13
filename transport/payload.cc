#include "transport/payload.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "tensor/ragged/kind.h"

namespace tributary {
namespace {

constexpr size_t kSharedBytes = 4096;

void AppendSize(int64_t size, absl::Cord& payload) {
  payload.Append(std::string_view(reinterpret_cast<const char*>(&size), sizeof size));
}

TensorSpec OffsetsSpec() { return {DType::kInt64, {kUnknown}}; }

void AppendTensor(const Tensor& tensor, const TensorSpec& spec, absl::Cord& payload) {
  if (spec.ragged_depth > 0) {
    AppendTensor(ragged::PartsOf(tensor).offsets, OffsetsSpec(), payload);
    return AppendTensor(ragged::PartsOf(tensor).values, ragged::SpecInside(spec), payload);
  }
  for (int i = 0; i < spec.rank(); ++i) {
    if (spec.dims[i] == kUnknown) AppendSize(tensor.dims()[i], payload);
  }
  if (tensor.dtype() == DType::kString) {
    for (const std::string& text : tensor.values<std::string>()) {
      AppendSize(std::ssize(text), payload);
      payload.Append(text);
    }
  } else if (tensor.bytes().size() < kSharedBytes) {
    payload.Append(tensor.bytes());
  } else {
    payload.Append(absl::MakeCordFromExternal(tensor.bytes(), [held = tensor] {}));
  }
}

[[noreturn]] void Malformed(const char* fault) {
  throw Error("malformed", "a value that arrived ", fault);
}

}  // namespace

void AppendValue(const Value& value, const ir::Type& type, absl::Cord& payload) {
  const Leaf* leaf = value.data();
  for (const ir::Type& part : ir::Leaves(type)) {
    if (part.is_tensor()) {
      AppendTensor(leaf++->tensor, part.spec(), payload);
      continue;
    }
    AppendSize(leaf->list.size(), payload);
    for (const List* list = &leaf++->list; list->size() > 0; list = &list->rest()) {
      AppendValue(list->first(), part.member(), payload);
    }
  }
}

void PayloadReader::Copy(void* to, size_t bytes) {
  if (bytes > rest_.size()) Malformed("is shorter than its type");
  auto* next = static_cast<char*>(to);
  size_t left = bytes;
  for (auto chunk = rest_.chunk_begin(); left > 0; ++chunk) {
    const size_t count = std::min(left, chunk->size());
    next = std::copy_n(chunk->begin(), count, next);
    left -= count;
  }
  rest_.RemovePrefix(bytes);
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
  const bool strings = spec.dtype == DType::kString;
  const size_t bytes = spec.size() * (strings ? sizeof(int64_t) : Width(spec.dtype));
  if (bytes > rest_.size()) Malformed("is shorter than its type");
  Tensor tensor = Tensor::Allocate(std::move(spec));
  if (!strings) Copy(tensor.mutable_data(), bytes);
  for (int64_t i = 0; strings && i < tensor.size(); ++i) {
    const size_t length = ReadSize();
    if (length > rest_.size()) Malformed("is shorter than its type");
    std::string& text = tensor.mutable_data<std::string>()[i];
    text.resize(length);
    Copy(text.data(), length);
  }
  if (tensor.dtype() == DType::kBool &&
      std::ranges::any_of(tensor.bytes(), [](uint8_t b) { return b > 1; })) {
    Malformed("has a boolean that is neither 0 nor 1");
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
    if (length > std::max<int64_t>(rest_.size(), List::kMaxEmptyElements))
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
  if (!rest_.empty()) Malformed("is longer than its type");
}

}  // namespace tributary
