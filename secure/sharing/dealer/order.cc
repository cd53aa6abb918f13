#include "secure/sharing/dealer/order.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "proto/sharing.pb.h"

namespace tributary::secret {
namespace {

// The protocols, in the order of their numbers in proto/sharing.proto.
constexpr std::array kProtocols = {&kProduct, &kSquare,    &kScaling, &kComparison,
                                   &kLift,    &kUpperBits, &kCarry,   &kPairProduct};

[[noreturn]] void Malformed() { throw Error("secret-channel", "the dealer got a malformed order"); }

}  // namespace

Cost& Cost::operator+=(const Cost& more) {
  rounds += more.rounds;
  bytes += more.bytes;
  dealt += more.dealt;
  return *this;
}

Cost Needs::cost() const {
  constexpr int64_t kWordBytes = sizeof(int64_t);
  Cost cost{words > 0 ? rounds : 0, words * kWordBytes};
  for (const Field& field : corrections)
    cost.dealt += Product(field.dims) * WordsOf(field.sharing) * kWordBytes;
  return cost;
}

const Dims& Order::Term(size_t index) const {
  if (index >= terms.size() || std::ranges::any_of(terms[index], [](int64_t x) { return x < 0; }))
    Malformed();
  return terms[index];
}

int64_t Order::Number(size_t index, int64_t lowest, int64_t highest) const {
  if (index >= terms.size() || terms[index].size() != 1) Malformed();
  const int64_t number = terms[index][0];
  if (number < lowest || number > highest) Malformed();
  return number;
}

std::string EncodeOrders(const std::vector<Order>& orders) {
  v1::Orders message;
  for (const Order& order : orders) {
    v1::Orders::Order& out = *message.add_orders();
    out.set_protocol(std::ranges::find(kProtocols, order.protocol) - kProtocols.begin());
    for (const Dims& term : order.terms)
      out.add_terms()->mutable_values()->Assign(term.begin(), term.end());
    out.mutable_factors()->Assign(order.factors.begin(), order.factors.end());
  }
  return message.SerializeAsString();
}

std::vector<Order> DecodeOrders(std::string_view bytes) {
  v1::Orders message;
  if (!message.ParseFromString(bytes)) Malformed();
  std::vector<Order> orders;
  for (const v1::Orders::Order& in : message.orders()) {
    if (in.protocol() >= kProtocols.size()) Malformed();
    Order& order = orders.emplace_back(kProtocols[in.protocol()]);
    for (const v1::Orders::Integers& term : in.terms())
      order.terms.emplace_back(term.values().begin(), term.values().end());
    order.factors.assign(in.factors().begin(), in.factors().end());
  }
  return orders;
}

}  // namespace tributary::secret
