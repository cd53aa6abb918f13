#ifndef TRIBUTARY_TENSOR_DIAGNOSTICS_H_
#define TRIBUTARY_TENSOR_DIAGNOSTICS_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "tensor/bound_op.h"

// The profiler and the check for NaNs. Each is a mode for eager code. Plans do not dispatch their
// ops, so they call Profile::Add and NumericsCheck::Check directly.
namespace tributary {

// Records time by op and source line. As a mode it times the outermost ops, and counts a backward
// step at the line of its forward op. Thread-safe.
class Profile final : public Mode {
 public:
  struct Row {
    std::string op;
    std::string line;  // "file:number", the name of a layer, or empty.
    int64_t calls = 0;
    std::chrono::nanoseconds time{};
  };

  static std::string LineOf(const Location& location);

  // Adds to the row of the same op and line.
  void Add(const Row& row);
  // The rows, slowest first.
  std::vector<Row> rows() const;
  // Like rows(), but also clears the profile.
  std::vector<Row> TakeRows();
  // The slowest rows as a table, with one more for the rest.
  std::string ToString() const;

  Handled Handle(const BoundOp& call) override;

 private:
  using Rows = std::map<std::pair<std::string, std::string>, Row>;

  static std::vector<Row> Sorted(const Rows& rows);

  mutable absl::Mutex mutex_;
  Rows rows_ ABSL_GUARDED_BY(mutex_);
};

// Stops at the first op that computes a NaN, even from an operand that has one. An op that only
// moves or selects elements passes, so data with missing values can be batched and filled in.
class NumericsCheck final : public Mode {
 public:
  struct Elements {
    const TensorSpec& spec;
    const void* data;
  };

  // Throws error[numerics], with no location.
  static void Check(const Op& primitive, std::span<const Elements> operands,
                    const Elements& result);
  // Checks tensors in the same way, unless some of their elements are not in memory.
  static void Check(const Op& primitive, const Tensors& operands, const Tensor& result);

  Handled Handle(const BoundOp& call) override;
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_DIAGNOSTICS_H_
