#ifndef TRIBUTARY_SECURE_SHARING_SECRET_H_
#define TRIBUTARY_SECURE_SHARING_SECRET_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "secure/sharing/session.h"

// How values become secret, and stop being so. Every party calls each of these at the same point,
// on its thread's Session. They throw an Error.
namespace tributary::secret {

// The code of the Error with which an owner refuses its input.
inline constexpr const char* kInputCode = "secret-input";

absl::Status CheckPartyCount(int64_t parties);

// Runs `party` once for each of `parties`, each on a thread with a Session, beside a dealer.
// Returns the first failure.
absl::Status Simulate(int parties, const std::function<void(int party)>& party,
                      Settings settings = {});

// Throws unless `x` is dense, finite and within the range. The message has none of its elements.
void CheckInput(const Tensor& x, const std::string& name);

// Each party gives any number of tensors, and gets those of every party as secrets. One round,
// which carries only their shapes: the shares come from streams that two parties have in common.
std::vector<Tensors> ShareAll(const Tensors& own);

// Makes a secret of the `x` of the party `owner`. The `x` of every other party is ignored.
Tensor Share(const Tensor& x, int owner);

// Opens any number of tensors to all parties. It first verifies the session's RangeCheck, and then
// takes one round.
Tensors Reveal(const Tensors& secrets);
Tensor Reveal(const Tensor& secret);

// Like Reveal, but only `party` learns the values.
Tensors RevealTo(const Tensors& secrets, int party);

// Returns re-randomised shares, which reveal only the sum of all parties' shares. Decode turns that
// sum into the value. It first verifies the session's RangeCheck.
Tensors FreshShares(const Tensors& secrets);

// Tells every other party some public numbers, and returns those of each party. One round.
std::vector<Dims> Announce(const Dims& own);

}  // namespace tributary::secret

#endif  // TRIBUTARY_SECURE_SHARING_SECRET_H_
