#ifndef TRIBUTARY_EXECUTORS_CONTEXT_H_
#define TRIBUTARY_EXECUTORS_CONTEXT_H_

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/core_turns.h"
#include "secure/sharing/ring/ring.h"
#include "tensor/storage/memory_budget.h"
#include "tensor/tensor.h"

namespace tributary {

class Profile;
struct Safeguards;
namespace cuda {
class Engine;
}  // namespace cuda

// What is the same for all the code of one job, wherever it runs.
struct JobContext {
  uint64_t seed = 0;
  std::map<std::string, Tensor> parameters;
  // Gets each line that the program prints. Called from any thread.
  std::function<void(const std::string&)> print;
  // Null unless kernels are to be timed.
  std::shared_ptr<Profile> profile;
  bool check_numerics = false;
  // Null if its tensors may take any amount.
  std::shared_ptr<MemoryBudget> memory;
  // Null unless other jobs share this process's cores.
  CoreTurns* cores = nullptr;
  int fraction_bits = secret::kDefaultFractionBits;
  // For what is revealed to one party. If there is none, that is dropped or, if it `requires_out`,
  // not revealed.
  std::filesystem::path out;
  bool requires_out = false;
  // Secure sums go without masks. No worker is ever told so.
  bool quick_secure = false;
  // Null unless the job runs on a GPU here.
  std::shared_ptr<cuda::Engine> card;
};

// One call of an entry point.
struct Invocation {
  int64_t id = 0;  // Rises within the job, also across retries and restarts.
  std::string entry;
  int64_t round = 0;
  int64_t population = 0;
};

// A client as every process of a job knows it.
struct Client {
  int64_t place;  // In the job's roster.
  std::string name;
  // The invocation that wrote its state, or 0 if it has none.
  int64_t version = 0;
};

// What running code can ask about where it is.
struct Context {
  // Of every random draw here: from the seed, the entry point, the round, and the client or merge.
  uint64_t Key() const;

  const JobContext& job;
  const Invocation& invocation;
  // Once it is set, loops stop by throwing.
  const std::atomic<bool>& cancelled;
  const Client* client = nullptr;   // Null at the server.
  int64_t merge = 0;                // In a merge, the index of the slice on its right.
  CoreTurns::Turn* turn = nullptr;  // At a client, its hold on a core.
  const Safeguards* safeguards = nullptr;
  uint64_t salt = 0;  // Unless it is 0, it is part of the key.
  // Null where the code has to stay on the CPU.
  cuda::Engine* card = job.card.get();
  // Gives tb.staleness(), which is the same each time in one subround. Null at the server.
  const std::function<int64_t()>* staleness = nullptr;
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_CONTEXT_H_
