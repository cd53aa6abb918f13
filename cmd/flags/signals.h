#ifndef TRIBUTARY_CMD_FLAGS_SIGNALS_H_
#define TRIBUTARY_CMD_FLAGS_SIGNALS_H_

#include <atomic>
#include <stop_token>

namespace tributary {

// From now on SIGINT, SIGTERM and SIGHUP set the flag that this returns, and a second one ends the
// process at once. A SIGHUP that is ignored, as under nohup, stays so.
const std::atomic<bool>& CatchStopSignals();

// The same, for a caller that would rather be woken than poll. Call it at most once.
std::stop_token StopOnSignals();

// Whether the one that came was SIGINT.
bool WasCtrlC();

}  // namespace tributary

#endif  // TRIBUTARY_CMD_FLAGS_SIGNALS_H_
