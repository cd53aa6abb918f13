#ifndef TRIBUTARY_LAUNCH_PROGRAM_FILE_H_
#define TRIBUTARY_LAUNCH_PROGRAM_FILE_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "compiler/compile.h"
#include "data/catalog.h"

namespace tributary {

// Takes the types of rows that a program leaves out from the datasets of `catalog`.
RowFinder RowsIn(Catalog catalog);

struct LoadedProgram {
  Program program;
  // The settings that were not compiled in, and are left for a run.
  Settings settings;
};

// Verifies a file whose name ends in .pb, and compiles any other.
absl::StatusOr<LoadedProgram> LoadProgram(const std::filesystem::path& path,
                                          const CompileOptions& options);

// Writes a compiled program by the rules of output_file.h, and its assets into a folder beside it.
// `input` is its source, if it has a file.
absl::Status SaveProgram(const Program& program, const std::filesystem::path& path,
                         const std::filesystem::path& input = {});

}  // namespace tributary

#endif  // TRIBUTARY_LAUNCH_PROGRAM_FILE_H_
