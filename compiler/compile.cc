#include "compiler/compile.h"

#include "compiler/workspace/workspace.h"

namespace tributary {

absl::StatusOr<Program> Compile(std::string_view source, const std::filesystem::path& path,
                                const CompileOptions& options) {
  return Catch(kRefused, [&] {
    return Workspace::Compile(path.parent_path(), options, [&](Workspace& workspace) {
      return workspace.Link(workspace.RunFile(source, path.string()));
    });
  });
}

}  // namespace tributary
