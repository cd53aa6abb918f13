#ifndef TRIBUTARY_SECURE_AGGREGATION_MEMBER_H_
#define TRIBUTARY_SECURE_AGGREGATION_MEMBER_H_

#include <compare>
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
// not trust the server. Its keys are fresh, and are never stored. Methods throw an Error on
// failure. Thread-safe.
class Member {
 public:
  struct Client {
    auto operator<=>(const Client&) const = default;

    int64_t place;  // In the job's roster.
    std::string name;
  };

  struct Options {
    std::vector<Client> clients;
    // A site counts as one participant, and never counts another member as more than one.
    bool is_site = false;
    Terms terms;
    Trust trust;
    // The sum must include at least this many members that have keys of their own. It must also
    // cover at least `min_rows_in_sum` rows of each dataset, or none. The other members learn both
    // minimums, and enforce them too.
    int64_t min_sites = 0;
    int64_t min_rows_in_sum = 0;
    // The rows that its clients have in each dataset. The other members learn each count up to the
    // largest minimum, and the server learns none.
    std::vector<int64_t> rows;
    // Called with a digest of whose clients are in the sum, before any share is released. It may
    // throw to refuse.
    std::function<void(const std::string&)> before_unmasking;
  };

  explicit Member(Options options);
  ~Member();

  // Takes a serialised SumQuestion, and returns a serialised SumAnswer. Each phase must come once,
  // in order.
  std::string Answer(std::string_view question);

  // Masks the arrays of a client's value in place. Call it once for each client and `sum` of the
  // stage, after the phase `receive` and before `confirm`.
  void Mask(const Client& client, int64_t sum, const std::vector<std::span<int64_t>>& words);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tributary::secure_sum

#endif  // TRIBUTARY_SECURE_AGGREGATION_MEMBER_H_
