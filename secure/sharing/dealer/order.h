#ifndef TRIBUTARY_SECURE_SHARING_DEALER_ORDER_H_
#define TRIBUTARY_SECURE_SHARING_DEALER_ORDER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "secure/sharing/ring/ring.h"
#include "secure/sharing/ring/streams.h"

// An order describes the correlated randomness that one use of a protocol needs: masks, and
// corrections, which are functions of the masks. Each party draws its share of the masks from the
// stream that it has in common with the dealer. Every party but the last draws its share of the
// corrections in the same way, and the dealer sends the last party its share.
namespace tributary::secret {

// How many inputs of a computation keep their masks.
inline constexpr int kMaxInputs = 256;

struct Field {
  Dims dims;
  Sharing sharing = Sharing::kRing;
  // For a mask that is kept with an input, these give the input's number and say whether the mask
  // has been drawn before.
  int input = 0;
  bool is_kept = false;
};

struct Cost {
  int64_t rounds = 0;
  int64_t bytes = 0;  // Bytes from each party to each other party.
  int64_t dealt = 0;  // Bytes from the dealer.

  Cost& operator+=(const Cost& more);
  bool operator==(const Cost&) const = default;
};

// The randomness and the communication that one use of a protocol needs.
struct Needs {
  std::vector<Field> masks;
  std::vector<Field> corrections;
  int64_t rounds;
  int64_t words;  // How many words each party sends to each other party.
  // Whether `deal` gets the difference of two parties' shares of each mask, in place of their sum.
  bool takes_differences = false;

  Cost cost() const;
};

struct Order;

struct Protocol {
  // Throws an Error on an order that `deal` could not safely fill.
  Needs (*needs)(const Order&);
  Tensors (*deal)(const Order&, const Tensors& masks);
};

extern const Protocol kProduct, kSquare, kScaling, kComparison, kLift, kUpperBits, kCarry,
    kPairProduct;

// A request for the randomness of one use of a protocol. A dealer learns nothing else.
struct Order {
  // Both throw an Error if there is no such term.
  const Dims& Term(size_t index) const;
  int64_t Number(size_t index, int64_t lowest, int64_t highest) const;

  Needs needs() const { return protocol->needs(*this); }
  bool operator==(const Order&) const = default;

  const Protocol* protocol;
  std::vector<Dims> terms;
  std::vector<double> factors;
};

std::string EncodeOrders(const std::vector<Order>& orders);
// Throws an Error on malformed bytes.
std::vector<Order> DecodeOrders(std::string_view bytes);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_DEALER_ORDER_H_
