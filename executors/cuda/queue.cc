#include "executors/cuda/queue.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "tensor/cpu/movement.h"

namespace tributary::cuda {
namespace {

using Column = Stretch::Column;

Tensor WithSpec(const Tensor& dense, const TensorSpec& spec) {
  return dense.spec() == spec ? dense : dense.View(spec);
}

}  // namespace

uint32_t Queue::CulpritOf(const plan::Segment::Node& node) {
  const absl::MutexLock lock(mutex_);
  const auto [known, is_new] = numbers_.try_emplace(&node, culprits_.size() + 1);
  if (is_new) culprits_.push_back(&node);
  return known->second;
}

Tensor Queue::ResultFor(const Stretch::Result& result, std::span<Tensor> slots) const {
  for (const int slot : result.spares) {
    // A second handle of the tensor then counts as a second holder of its block.
    Tensor& spare = slots[slot] = std::move(slots[slot]).Unshared();
    Block* const block = Block::Of(spare);
    if (block == nullptr || block->is_constant || block->weak_from_this().use_count() > 1) continue;
    return spare.spec() == result.spec ? spare : block->As(result.spec);
  }
  return Block::Allocate(launcher_.memory(), result.spec);
}

Request::Cell Queue::CellFor(const Column& column, std::span<Tensor> slots) const {
  const auto value = [&]() -> const Tensor& {
    return column.slot < 0 ? column.constant : slots[column.slot];
  };
  switch (column.kind) {
    case Column::kArena:
      break;
    case Column::kFlag: {
      Lane& lane = *Lane::Current();
      if (!lane.flag.defined()) {
        const Dims dims = {kernels::kFlagWords};
        lane.flag = Block::Allocate(launcher_.memory(), {DType::kInt64, dims});
        Block::Of(lane.flag)->saved = Tensor::Of(dims, std::vector<int64_t>(dims[0]));
      }
      lane.is_flag_unread = true;
      return {.block = Block::Of(lane.flag), .is_written = true};
    }
    case Column::kLaunch:
      return {.number = ++Lane::Current()->guarded_launches};
    case Column::kOperand:
      if (value().is_dense()) slots[column.slot] = Adopt(value());
      return {.block = Block::Of(value())};
    case Column::kNumber: {
      Word bits = 0;
      std::memcpy(&bits, value().data(), Width(value().dtype()));
      return {.number = bits};
    }
    case Column::kRows:
      return {.number = static_cast<Word>(value().dims()[0])};
    case Column::kResult:
      return {.block = Block::Of(value()), .is_written = true};
  }
  return {};
}

void Queue::Submit(Request& request) const {
  if (Lane::Current() != nullptr) {
    Lanes::Await(request);
  } else {
    Request* const only = &request;
    launcher_.Serve({&only, 1});
  }
  if (request.failure) throw Error(*std::move(request.failure));
}

void Queue::Launch(const Stretch& stretch, std::span<Tensor> slots) const {
  for (const Stretch::Result& result : stretch.results)
    slots[result.slot] = ResultFor(result, slots);
  Request request{&stretch};
  request.cells.reserve(stretch.columns.size());
  for (const Column& column : stretch.columns) request.cells.push_back(CellFor(column, slots));
  Submit(request);
}

void Queue::Fetch(std::span<Tensor* const> tensors, bool check) {
  Request request;
  for (Tensor* const x : tensors) {
    Block* const block = Block::Of(*x);
    if (block != nullptr && block->is_constant) {
      *x = WithSpec(block->saved, x->spec());
    } else if (block != nullptr) {
      request.cells.push_back({block});
    }
  }
  Lane* const lane = Lane::Current();
  check = (check || !request.cells.empty()) && lane != nullptr &&
          std::exchange(lane->is_flag_unread, false);
  if (check) request.cells.push_back({Block::Of(lane->flag)});
  if (request.cells.empty()) return;
  Submit(request);
  if (check) ThrowFailure(request.copies.back().values<int64_t>());
  auto copy = request.copies.begin();
  for (Tensor* const x : tensors) {
    if (Block::Of(*x) != nullptr) *x = WithSpec(*copy++, x->spec());
  }
}

// The CPU's own checks word the error.
void Queue::ThrowFailure(std::span<const int64_t> flag) {
  const auto low = [&](int word) { return static_cast<uint32_t>(flag[word]); };
  const auto number = [&](int high) {
    return static_cast<int64_t>(Word{low(high)} << 32 | low(high + 1));
  };
  if (flag[kernels::kCulprit] == 0) return;
  const plan::Segment::Node* node = nullptr;
  if (const absl::MutexLock lock(mutex_); low(kernels::kCulprit) - 1 < culprits_.size())
    node = culprits_[low(kernels::kCulprit) - 1];
  if (node != nullptr) {
    Located(node->location, [&] {
      if (const auto* message = std::get_if<std::string>(&node->attributes[0]))
        throw Error("value", *message);
      CheckedIndex(number(kernels::kIndexHigh), number(kernels::kSizeHigh), false);
    });
  }
  throw Error("device", "the GPU reports a failure that no op could have caused");
}

}  // namespace tributary::cuda
