#ifndef TRIBUTARY_COMPILER_ENCODING_H_
#define TRIBUTARY_COMPILER_ENCODING_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/program.h"

namespace tributary {

inline constexpr uint32_t kProgramFormatVersion = 2;
inline constexpr int64_t kMaxProgramBytes = int64_t{256} << 20;

// Returns the program as a serialised tributary.v1.Program.
std::string EncodeProgram(const Program& program);

// Decodes and verifies a program. It rebuilds every block through the typing rules, and checks the
// stages. The local functions of an accepted program need not be in normal form.
// An asset is that of `known` with its hash and type, or else has yet to be loaded.
absl::StatusOr<Program> DecodeProgram(std::string_view bytes, const Assets& known = {});

// Turns the large literals of a program that has just been compiled into assets, if they are too
// many to store in it. Throws an Error if the program is then still too large to be read.
Program StoreLargeConstants(Program program);

// Whether the file holds a program that DecodeProgram accepts.
bool IsCompiledProgram(const std::filesystem::path& path);

// Returns a SHA-256 digest of what the program does. Source locations, names of variables and
// defaults of run-time parameters do not change it.
std::string Digest(const Program& program);

}  // namespace tributary

#endif  // TRIBUTARY_COMPILER_ENCODING_H_
