#include "executors/context.h"

#include "base/random.h"

namespace tributary {

uint64_t Context::Key() const {
  const uint64_t round = FoldKey(FoldKey(job.seed, invocation.entry), invocation.round);
  const uint64_t key = FoldKey(round, client ? client->place + 1 : -merge);
  return salt == 0 ? key : FoldKey(key, salt);
}

}  // namespace tributary
