#ifndef TRIBUTARY_SECURE_SHARING_DEALER_ORDER_H_
#define TRIBUTARY_SECURE_SHARING_DEALER_ORDER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "secure/sharing/ring/ring.h"
#include "secure/sharing/ring/streams.h"

// The randomness that one use of a protocol needs. Each party draws its share of the masks from the
// stream that it has in common with the dealer. All but the last draw their share of the
// corrections too, which are functions of the masks. The dealer sends the last party its share.
namespace tributary::secret {

// How many inputs of a computation keep their masks.
inline constexpr int kMaxInputs = 256;

struct Field {
  Dims dims;
  Sharing sharing = Sharing::kRing;
  // Of a mask that stays with one input: its number, and whether it has been drawn before.
  int input = 0;
  bool is_kept = false;
};

struct Cost {
  int64_t rounds = 0;
  int64_t bytes = 0;  // From each party to each other.
  int64_t dealt = 0;  // Bytes from the dealer.

  Cost& operator+=(const Cost& more);
  bool operator==(const Cost&) const = default;
};

// What a protocol declares of one use.
struct Needs {
  std::vector<Field> masks;
  std::vector<Field> corrections;
  int64_t rounds;
  int64_t words;  // That each party opens to each other.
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

// All that a dealer learns.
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
// Throws an Error.
std::vector<Order> DecodeOrders(std::string_view bytes);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_DEALER_ORDER_H_
