#ifndef TRIBUTARY_CMD_FLAGS_SIGNALS_H_
#define TRIBUTARY_CMD_FLAGS_SIGNALS_H_

#include <atomic>

namespace tributary {

// From now on SIGINT, SIGTERM and SIGHUP set the flag that this returns, and a second one ends the
// process at once. A SIGHUP that is ignored, as under nohup, stays so.
const std::atomic<bool>& CatchStopSignals();

// Whether the one that came was SIGINT.
bool WasCtrlC();

}  // namespace tributary

#endif  // TRIBUTARY_CMD_FLAGS_SIGNALS_H_
