#ifndef TRIBUTARY_EXAMPLES_UNITS_QUANTITY_H_
#define TRIBUTARY_EXAMPLES_UNITS_QUANTITY_H_

#include <string>

#include "tensor/kind.h"

// Tensors that carry physical units: a kind that the library knows nothing about.
namespace units {

// A product of powers of the metre and the second.
struct Unit {
  double metres = 0;
  double seconds = 0;

  bool operator==(const Unit&) const = default;
  Unit operator*(const Unit& other) const {
    return {metres + other.metres, seconds + other.seconds};
  }
  Unit operator/(const Unit& other) const { return *this * other.To(-1); }
  Unit To(double power) const { return {metres * power, seconds * power}; }

  // "m s^-2"
  std::string ToString() const;
};

inline constexpr Unit kMetre{.metres = 1};
inline constexpr Unit kSecond{.seconds = 1};

// It wraps the numbers, and takes only primitives. Every other op, and every derivative rule, is
// written in those, so they all check units with no more code here.
class Quantity : public tributary::KindOf<Quantity> {
 public:
  explicit Quantity(Unit unit) : unit_(unit) {}

  Unit unit() const { return unit_; }

  std::string name() const override { return "quantity"; }
  tributary::Handled Handle(const tributary::BoundOp& call, tributary::Kinds kinds) const override;

 private:
  Unit unit_;
};

// `numbers` of `unit`.
tributary::Tensor operator*(const tributary::Tensor& numbers, Unit unit);
// A plain tensor has none.
Unit UnitOf(const tributary::Tensor& x);

}  // namespace units

#endif  // TRIBUTARY_EXAMPLES_UNITS_QUANTITY_H_
