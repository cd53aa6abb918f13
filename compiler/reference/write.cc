#include <cstdlib>
#include <iostream>

#include "base/files.h"
#include "compiler/reference/reference.h"

int main() {
  // Bazel sets this for `run`.
  const char* const root = std::getenv("BUILD_WORKSPACE_DIRECTORY");
  for (const auto& [path, content] : tributary::GeneratedFiles()) {
    const absl::Status written = tributary::ReplaceFile(
        std::filesystem::path(root ? root : ".") / path, absl::Cord(content));
    if (written.ok()) continue;
    std::cerr << written.message() << '\n';
    return 1;
  }
}
