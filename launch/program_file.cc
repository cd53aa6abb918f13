#include "launch/program_file.h"

#include <utility>

#include "absl/strings/match.h"
#include "base/error.h"
#include "base/files.h"
#include "base/folders.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "compiler/encoding.h"
#include "launch/output_file.h"

namespace tributary {
namespace {

std::filesystem::path AssetFolderOf(const std::filesystem::path& program) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(program), ignored)
             .parent_path() /
         Asset::kFolder;
}

// Leaves alone the files that are there and whole, which other programs may share.
absl::Status SaveAssets(const Program& program, const std::filesystem::path& path) {
  if (program.assets().empty()) return absl::OkStatus();
  if (std::error_code ignored;
      std::filesystem::is_other(path, ignored) || std::filesystem::is_symlink(path, ignored))
    return Refused(Option("output", path.string()),
                   " must be a plain file, since the program has assets to write beside it");
  TRIB_RETURN_IF_ERROR(program.LoadAssets());
  const std::filesystem::path folder = AssetFolderOf(path);
  if (!FileExists(folder.parent_path()))
    return Refused("cannot write ", path.string(), ": its folder does not exist");
  TRIB_RETURN_IF_ERROR(MakeFolder(folder));
  for (const std::shared_ptr<Asset>& asset : Distinct(program.assets())) {
    const absl::StatusOr<MappedBytes> stored = MapFile(folder / asset->sha256());
    if (stored.ok() && stored->bytes == asset->content()) continue;
    TRIB_RETURN_IF_ERROR(ReplaceFile(folder / asset->sha256(), asset->content()));
  }
  return absl::OkStatus();
}

}  // namespace

RowFinder RowsIn(Catalog catalog) {
  return [catalog = std::move(catalog)](
             const std::string& dataset,
             std::optional<DType> floats) -> absl::StatusOr<std::vector<RowField>> {
    std::vector<RowField> rows;
    if (!catalog.Has(dataset)) return rows;
    TRIB_ASSIGN_OR_RETURN(const std::vector<InferredField> fields,
                          catalog.InferFields(dataset, floats));
    for (const InferredField& field : fields) rows.push_back({field.name, field.spec, field.twins});
    return rows;
  };
}

absl::StatusOr<LoadedProgram> LoadProgram(const std::filesystem::path& path,
                                          const CompileOptions& options) {
  TRIB_ASSIGN_OR_RETURN(const std::string content, ReadFile(path, kMaxProgramBytes));
  if (absl::EndsWithIgnoreCase(path.string(), ".pb")) {
    absl::StatusOr<Program> program = DecodeProgram(content);
    if (!program.ok()) return Annotate(program.status(), path.string());
    program->SetAssetFolder(AssetFolderOf(path));
    TRIB_RETURN_IF_ERROR(program->ResolveParameters(options.settings).status());
    return LoadedProgram{*std::move(program), options.settings};
  }
  TRIB_ASSIGN_OR_RETURN(Program program, Compile(content, path, options));
  return LoadedProgram{std::move(program)};
}

absl::Status SaveProgram(const Program& program, const std::filesystem::path& path,
                         const std::filesystem::path& input) {
  if (path.extension() == ".py") {
    return Refused(Option("output", path.string()),
                   " would replace source with a compiled program; name it .pb");
  }
  TRIB_RETURN_IF_ERROR(CheckNotOfRun(path));
  std::string content = EncodeProgram(program);
  if (const absl::Status readable = DecodeProgram(content).status(); !readable.ok())
    return Annotate(readable, "the compiled program could not be read again");
  const OutputKind kind{"a compiled program", IsCompiledProgram};
  TRIB_RETURN_IF_ERROR(CheckOutputFile(path, kind, input));
  if (const absl::Status saved = SaveAssets(program, path); !saved.ok())
    return Refused(saved.message());
  return WriteOutputFile(path, std::move(content), kind, input);
}

}  // namespace tributary
