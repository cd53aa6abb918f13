#ifndef TRIBUTARY_TENSOR_STORAGE_TEXT_CHARGES_H_
#define TRIBUTARY_TENSOR_STORAGE_TEXT_CHARGES_H_

#include <span>
#include <string>

// The characters of a string lie outside its tensor's memory, and their number is known only once a
// kernel has run. So they count against a MemoryBudget from then on. Thread-safe.
namespace tributary {

// Charges the characters of a tensor's elements to the budget of this thread's scope, in place of
// an earlier charge for them. Throws as MemoryBudget::Charge does.
void ChargeText(std::span<const std::string> elements);

// Gives back what was charged for any of these elements. A tensor does so when it is freed.
void ReleaseText(std::span<const std::string> elements);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_STORAGE_TEXT_CHARGES_H_
