#include "secure/sharing/dealer/supply.h"

#include <utility>
#include <vector>

#include "base/error.h"

namespace tributary::secret {
namespace {

// How far ahead orders are placed. More follow once half of that is used.
constexpr size_t kOrdersAhead = 256;
constexpr int64_t kBytesAhead = 32 << 20;

}  // namespace

bool Forecast::Add(Order order) {
  const auto has_room = [this] { return is_closed_ || orders_.size() < kOrdersAhead; };
  const absl::MutexLock lock(mutex_, absl::Condition(&has_room));
  if (!is_closed_) orders_.push_back(std::move(order));
  return !is_closed_;
}

void Forecast::Close() {
  const absl::MutexLock lock(mutex_);
  is_closed_ = true;
}

std::optional<Order> Forecast::Take(bool waits) {
  const auto is_decided = [&] { return !waits || is_closed_ || !orders_.empty(); };
  const absl::MutexLock lock(mutex_, absl::Condition(&is_decided));
  if (orders_.empty()) return std::nullopt;
  Order order = std::move(orders_.front());
  orders_.pop_front();
  return order;
}

void Supply::PlaceAhead(const Order& needed) {
  if (placed_.size() > kOrdersAhead / 2 || placed_bytes_ > kBytesAhead / 2) return;
  std::vector<Order> batch;
  while (placed_.size() < kOrdersAhead && placed_bytes_ < kBytesAhead) {
    std::optional<Order> next = forecast_ ? forecast_->Take(placed_.empty()) : std::nullopt;
    if (!next && !placed_.empty()) break;
    placed_.push_back(batch.emplace_back(next ? *std::move(next) : needed));
    placed_bytes_ += placed_.back().needs().cost().dealt;
  }
  if (!batch.empty()) channel_.SendMessage(channel_.dealer(), EncodeOrders(batch));
}

Tensors Supply::Masks(const Order& order, const Needs& needs) {
  if (is_last()) {
    PlaceAhead(order);
    if (placed_.front() != order)
      throw Error("secret-channel", "a computation did not do what it had rehearsed");
    placed_.pop_front();
    placed_bytes_ -= needs.cost().dealt;
  }
  Tensors masks;
  for (const Field& field : needs.masks)
    masks.push_back(field.is_kept ? Ring()
                                  : Draw(channel_.RandomnessWith(channel_.dealer()), field.dims,
                                         field.sharing));
  return masks;
}

Tensors Supply::Corrections(const Needs& needs) {
  Tensors corrections;
  for (const Field& field : needs.corrections) {
    corrections.push_back(
        is_last() ? Receive(channel_, channel_.dealer(), field.dims, field.sharing)
                  : Draw(channel_.RandomnessWith(channel_.dealer()), field.dims, field.sharing));
  }
  return corrections;
}

}  // namespace tributary::secret
