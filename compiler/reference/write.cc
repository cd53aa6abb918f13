#include <cstdlib>
#include <iostream>

#include "base/files.h"
#include "compiler/reference/reference.h"

int main() {
  // Bazel sets this for `run`.
  const char* const root = std::getenv("BUILD_WORKSPACE_DIRECTORY");
  std::map<std::string, std::string> files = tributary::TypeStubs();
  files[tributary::kOpPagePath] = tributary::OpPage();
  for (const auto& [path, content] : files) {
    const absl::Status written = tributary::ReplaceFile(
        std::filesystem::path(root ? root : ".") / path, absl::Cord(content));
    if (written.ok()) continue;
    std::cerr << written.message() << '\n';
    return 1;
  }
}
