#ifndef TRIBUTARY_TENSOR_STORAGE_MEMORY_BUDGET_H_
#define TRIBUTARY_TENSOR_STORAGE_MEMORY_BUDGET_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

namespace tributary {

// A limit on the bytes that tensors hold at once. An allocation that would pass it throws an Error
// with the code kCode instead. Thread-safe.
class MemoryBudget {
 public:
  static constexpr const char* kCode = "memory-limit";

  // Tensors that this thread allocates while it lives count against `budget`, until they are freed
  // on any thread. A null budget is no limit.
  class Scope {
   public:
    // `budget` must outlive it.
    explicit Scope(const std::shared_ptr<MemoryBudget>& budget);
    Scope(const Scope&) = delete;
    ~Scope();

   private:
    const std::shared_ptr<MemoryBudget>* previous_;
  };

  // Bytes taken from the budget of this thread's scope, if there is one.
  class Charge {
   public:
    explicit Charge(int64_t bytes);
    Charge(const Charge&) = delete;
    ~Charge() {
      if (budget_) budget_->used_ -= bytes_;
    }

   private:
    std::shared_ptr<MemoryBudget> budget_;
    int64_t bytes_;
  };

  // `name` says whose limit it is, as in "the server's limit for a job".
  MemoryBudget(int64_t limit, std::string name) : limit_(limit), name_(std::move(name)) {}

  int64_t limit() const { return limit_; }
  // Throws if `bytes` would pass the limit even by themselves.
  void CheckFits(int64_t bytes) const;

 private:
  [[noreturn]] void Refuse() const;

  const int64_t limit_;
  const std::string name_;
  std::atomic<int64_t> used_ = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_STORAGE_MEMORY_BUDGET_H_
