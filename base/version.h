#ifndef TRIBUTARY_BASE_VERSION_H_
#define TRIBUTARY_BASE_VERSION_H_

namespace tributary {

// The release. The wheel's name, in the top BUILD file, must have the same.
inline constexpr char kVersion[] = "2.0.0";

}  // namespace tributary

#endif  // TRIBUTARY_BASE_VERSION_H_
