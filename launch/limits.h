#ifndef TRIBUTARY_LAUNCH_LIMITS_H_
#define TRIBUTARY_LAUNCH_LIMITS_H_

namespace tributary {

// The most that a user may ask for on one machine.
inline constexpr int kMaxThreads = 1024;
inline constexpr int kMaxWorkers = 512;

}  // namespace tributary

#endif  // TRIBUTARY_LAUNCH_LIMITS_H_
