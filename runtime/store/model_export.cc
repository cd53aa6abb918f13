#include "runtime/store/model_export.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/files.h"
#include "base/options.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "compiler/encoding.h"
#include "data/formats/safetensors.h"
#include "onnx/onnx_pb.h"
#include "runtime/store/run_files.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;
using models::Model;

absl::StatusOr<NamedTensors> ReadTensors(const fs::path& file) {
  TRIB_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
  absl::StatusOr<NamedTensors> tensors = DecodeSafetensors(bytes);
  if (!tensors.ok()) return Annotate(tensors.status(), file.string());
  return tensors;
}

// tb.learning keeps under "own" the weights that the server's state lacks.
absl::Status AddClient(const fs::path& folder, const std::string& client, NamedTensors& state) {
  const fs::path file = folder / run_files::kClients;
  if (!FileExists(file))
    return Refused(folder.string(), " has no state of clients; a site never sends its own");
  TRIB_ASSIGN_OR_RETURN(const NamedTensors all, ReadTensors(file));
  const std::string prefix = run_files::ClientPrefix(client);
  const size_t shared = state.size();
  for (const auto& [path, tensor] : all) {
    std::string_view name = path;
    if (absl::ConsumePrefix(&name, prefix))
      state.insert(state.end(), {std::string(absl::StripPrefix(name, "own.")), tensor});
  }
  if (state.size() > shared) return absl::OkStatus();
  return Refused("the run has no client '", client, "'; trib data lists them");
}

absl::StatusOr<NamedTensors> ReadState(const ExportRequest& request) {
  if (std::error_code ignored; !fs::is_directory(request.run, ignored) && !request.client) {
    if (request.best)
      return Refused(Option("best"), " needs a run's folder, not ", request.run.string());
    return ReadTensors(request.run);
  }
  const fs::path file = request.run / (request.best ? run_files::kBest : run_files::kState);
  if (request.best && !FileExists(file)) {
    return Refused(request.run.string(), " has no best state; a run keeps one with ",
                   Option("maximize"), " or ", Option("minimize"));
  }
  TRIB_ASSIGN_OR_RETURN(NamedTensors state, ReadTensors(file));
  if (request.client) TRIB_RETURN_IF_ERROR(AddClient(request.run, *request.client, state));
  return state;
}

// Finds the prefix that the model's names have in the state. An optimiser's moments have the same
// names as the weights, so the fullest part wins, and then the one that is least deep.
absl::StatusOr<std::string> FindPrefix(const NamedTensors& state, const models::Weights& own) {
  std::map<std::string, int> found;
  for (const auto& [name, tensor] : state) {
    for (size_t at = 0; at <= name.size(); at = std::min(name.find('.', at), name.size()) + 1) {
      if (own.contains(name.substr(at))) ++found[name.substr(0, at)];
    }
  }
  if (found.empty())
    return Refused(
        "the run's state has none of the model's weights; name the model that the program loads, "
        "and for personal weights a ",
        Option("client"));
  const auto rank = [](const auto& entry) {
    return std::tuple(entry.second, entry.first == "weights.",
                      -std::ranges::count(entry.first, '.'));
  };
  const auto best = *std::ranges::max_element(found, {}, rank);
  for (const auto& other : found) {
    if (other == best || rank(other) != rank(best)) continue;
    return Refused("the state has the model's weights under both '",
                   absl::StripSuffix(best.first, "."), "' and '",
                   absl::StripSuffix(other.first, "."), "'; choose with ", Option("from"));
  }
  return best.first;
}

// Returns an entry of a model's metadata, by which a later export knows that it may replace the
// file. Protobuf merges a message that is appended to another.
std::string ExportMark() {
  onnx::ModelProto mark;
  onnx::StringStringEntryProto& entry = *mark.add_metadata_props();
  entry.set_key("tributary.written_by");
  entry.set_value("trib export");
  return mark.SerializeAsString();
}

absl::StatusOr<Model> ReadModel(const fs::path& file) {
  return Catch(kRefused, [&] { return Model(file); });
}

// Returns the name of an initialiser that is not `trained`, and in whose place the run's program
// has an asset of the same type with other elements.
std::optional<std::string> FindForeignWeight(const fs::path& run, const Model& model,
                                             const models::Weights& trained) {
  const absl::StatusOr<std::string> file = ReadFile(run / run_files::kProgram);
  const absl::StatusOr<Program> program = file.ok() ? DecodeProgram(*file) : file.status();
  if (!program.ok() || program->assets().empty()) return std::nullopt;
  std::map<std::string, TensorSpec> known;
  for (const std::shared_ptr<Asset>& asset : program->assets())
    known[asset->sha256()] = asset->spec();
  std::map<std::string, TensorSpec> unmatched = known;
  std::vector<const Model::Initializer*> unknown;
  for (const Model::Initializer& each : model.initializers()) {
    if (!Asset::IsLarge(each.value)) continue;
    const std::string hash = Asset(each.value).sha256();
    unmatched.erase(hash);
    if (!known.contains(hash) && !trained.contains(each.name)) unknown.push_back(&each);
  }
  for (const Model::Initializer* const each : unknown) {
    if (std::ranges::count(unmatched | std::views::values, each->value.spec()) > 0)
      return each->name;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<models::ModelBytes> ExportModel(const ExportRequest& request,
                                               const fs::path& destination,
                                               absl::FunctionRef<void(const std::string&)> notice) {
  TRIB_ASSIGN_OR_RETURN(const NamedTensors state, ReadState(request));
  TRIB_ASSIGN_OR_RETURN(const Model model, ReadModel(request.model));
  models::Weights untrained;
  // A state may also hold what is a constant here, and the export must compute what the run did.
  models::Weights constants;
  for (const Model::Initializer& each : model.initializers())
    (each.is_weight() ? untrained : constants)[each.name] = each.value;
  TRIB_ASSIGN_OR_RETURN(const std::string prefix,
                        request.from ? absl::StatusOr<std::string>(*request.from + ".")
                                     : FindPrefix(state, untrained));
  models::Weights trained;
  for (const auto& [name, tensor] : state) {
    if (!name.starts_with(prefix)) continue;
    if (untrained.erase(name.substr(prefix.size())) > 0 ||
        constants.contains(name.substr(prefix.size()))) {
      trained[name.substr(prefix.size())] = tensor;
    } else if (!prefix.empty()) {
      notice("the model has no place for '" + name + "' of the state");
    }
  }
  if (trained.empty())
    return Refused("the state has none of the model's weights under '", request.from.value_or(""),
                   "'");
  TRIB_ASSIGN_OR_RETURN(models::ModelBytes files, Catch(kRefused, [&] {
                          return models::WithWeights(request.model, trained, destination);
                        }));
  if (!absl::StrContains(files.file, ExportMark())) files.file += ExportMark();
  if (const std::optional<std::string> name = FindForeignWeight(request.run, model, trained)) {
    notice(absl::StrCat("the run was trained with other values of '", *name, "' than ",
                        request.model.string(),
                        " has, so the export will not compute what the run did"));
  }
  if (!untrained.empty()) {
    notice(absl::StrCat("the state lacks ", Count(std::ssize(untrained), "initialiser"),
                        ", such as '", untrained.begin()->first, "'; each stays as it was. ",
                        Option("client"), " adds personal weights"));
  }
  if (std::ranges::any_of(state,
                          [](const auto& entry) { return entry.first.starts_with("preprocess."); }))
    notice("the model expects inputs that are scaled as the state's 'preprocess' says");
  return files;
}

// An export of release 1.0 has no mark, but has the initialisers of the model that it is from.
bool IsExportOf(const fs::path& model, const fs::path& file) {
  if (absl::StrContains(ReadFile(file).value_or(""), ExportMark())) return true;
  const absl::StatusOr<Model> original = ReadModel(model);
  const absl::StatusOr<Model> other = ReadModel(file);
  return original.ok() && other.ok() &&
         std::ranges::equal(original->initializers(), other->initializers(), {},
                            &Model::Initializer::name, &Model::Initializer::name);
}

}  // namespace tributary
