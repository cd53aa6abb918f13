#ifndef TRIBUTARY_BASE_TILES_H_
#define TRIBUTARY_BASE_TILES_H_

#include "absl/functional/function_ref.h"

namespace tributary {

inline constexpr int kMaxTiles = 64;

// Calls `run` for each tile below `count`, which is at most kMaxTiles. On a ThreadPool's thread, or
// within its Guest, the pool's idle threads take some of the tiles. A tile must not wait for
// anything. If tiles throw, the error of the first of them is rethrown.
void ForEachTile(int count, absl::FunctionRef<void(int)> run);

// How many threads ForEachTile would use now. Only work whose result does not depend on how it is
// cut may be cut by this number.
int ThreadsForTiles();

}  // namespace tributary

#endif  // TRIBUTARY_BASE_TILES_H_
