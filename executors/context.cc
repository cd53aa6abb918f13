#include "executors/context.h"

#include "base/random.h"

namespace tributary {

uint64_t Context::Key() const {
  const uint64_t round = FoldKey(FoldKey(job.seed, invocation.entry), invocation.round);
  return FoldKey(round, client ? client->place + 1 : -merge);
}

}  // namespace tributary
