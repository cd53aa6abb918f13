#ifndef TRIBUTARY_SECURE_AGGREGATION_MEMBER_H_
#define TRIBUTARY_SECURE_AGGREGATION_MEMBER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "secure/identity/trust.h"

namespace tributary::secure_sum {

// One worker's side of the secure sums of one stage, as proto/secure_sum.proto describes. It does
// not trust the server. Its keys are new, and are never stored. It is thread-safe, and throws an
// Error.
class Member {
 public:
  struct Options {
    // The places of its clients in the job's roster.
    std::vector<int64_t> clients;
    // A site is one participant, and takes no other member for more.
    bool is_site = false;
    Terms terms;
    Trust trust;
    // The fewest members with keys of their own that the sum may be of.
    int64_t min_sites = 0;
    // Gets a digest of whose clients are in the sum, before any share is given. It may throw.
    std::function<void(const std::string&)> before_unmasking;
  };

  explicit Member(Options options);
  ~Member();

  // Takes a serialised SumQuestion, and gives a SumAnswer. Each step comes once, in order.
  std::string Answer(std::string_view question);

  // Masks the arrays of a client's value in place. Once for each client and `sum` of the stage,
  // after `receive` and before `confirm`.
  void Mask(int64_t client, int64_t sum, const std::vector<std::span<int64_t>>& words);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tributary::secure_sum

#endif  // TRIBUTARY_SECURE_AGGREGATION_MEMBER_H_
