#ifndef TRIBUTARY_EXECUTORS_LARGE_SUMS_H_
#define TRIBUTARY_EXECUTORS_LARGE_SUMS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "executors/cpu/local_function.h"

namespace tributary {

// The large arrays of a stage's partial that its merge only adds up, or takes from one side. Their
// elements do not affect each other, so they can travel and be merged a piece at a time.
class LargeSums {
 public:
  static constexpr int64_t kPieceBytes = 1 << 20;

  // Elements of one leaf of the partial, in row-major order.
  struct Span {
    size_t leaf;
    int64_t begin;
    int64_t end;
  };
  using Piece = std::vector<Span>;

  // What one merge makes of an array.
  enum class Outcome : uint8_t { kLeft = 1, kRight = 2, kSum = 3 };

  // Returns nothing unless such arrays have several megabytes. Requires that `merge` captures
  // nothing, and takes and gives partials of a static size.
  static std::optional<LargeSums> Find(const ir::Expr& merge);

  bool Has(size_t leaf) const { return is_large_[leaf]; }
  int64_t bytes() const { return bytes_; }
  // Together they cover each element once.
  const std::vector<Piece>& pieces() const { return pieces_; }
  // Returns a vector for each span of `piece`, which shares the memory of `partial`.
  static Value Cut(const Value& partial, const Piece& piece);
  const TensorSpec& SpecOf(size_t leaf) const { return leaves_[leaf].spec(); }

  struct Merged {
    Value rest;
    std::vector<Outcome> outcomes;  // By leaf. Only those of the large arrays mean anything.
  };
  // Merges all the other leaves of two partials, and does not look at the large arrays. Throws as
  // the merge would.
  Merged MergeRest(Value left, Value right, const Context& context) const;

 private:
  LargeSums(std::vector<ir::Type> leaves, std::vector<bool> is_large, const ir::Expr& merge);

  std::vector<ir::Type> leaves_;
  std::vector<bool> is_large_;
  int64_t bytes_ = 0;
  std::vector<Piece> pieces_;
  // The merge, with a scalar in place of each large array.
  LocalFunction probe_;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_LARGE_SUMS_H_
