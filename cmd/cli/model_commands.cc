#include <algorithm>
#include <map>
#include <memory>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/files.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "cmd/cli/commands.h"
#include "cmd/cli/console.h"
#include "cmd/cli/output_file.h"
#include "cmd/cli/text_table.h"
#include "compiler/onnx/model.h"
#include "data/formats/safetensors.h"
#include "onnx/onnx_pb.h"
#include "runtime/store/run_files.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;
using models::Model;

struct Flags {
  std::string model;
  std::vector<std::string> frozen;
  fs::path run;
  fs::path output;
  std::optional<std::string> part;
  std::optional<std::string> client;
  bool best = false;
};

std::string Describe(const Model& model) {
  constexpr std::array kRoles = {"trained", "running statistic", "frozen", "constant"};
  std::vector<std::vector<std::string>> rows = {{"name", "type", "role"}};
  for (const auto& [name, type] : model.inputs()) rows.push_back({name, type, "input"});
  for (const auto& [name, type] : model.outputs()) rows.push_back({name, type, "output"});
  int64_t trained = 0;
  for (const auto& [name, value, role] : model.initializers()) {
    rows.push_back({name, value.spec().ToString(), kRoles[static_cast<int>(role)]});
    if (role == Model::Initializer::Role::kWeight) trained += value.size();
  }
  if (const auto& obstacle = model.obstacle())
    WriteNotice(
        absl::StrCat("this file cannot be trained: ", obstacle->cause, "; ", obstacle->remedy));
  return absl::StrCat(Count(trained, "trained parameter"), "\n\n", TextTable(rows));
}

absl::Status Show(const Flags& flags) {
  TRIB_ASSIGN_OR_RETURN(const Model model,
                        Catch(kRefused, [&] { return Model(flags.model, flags.frozen); }));
  return WriteOutput(Describe(model));
}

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

absl::StatusOr<NamedTensors> ReadState(const Flags& flags) {
  if (std::error_code ignored; !fs::is_directory(flags.run, ignored) && !flags.client) {
    if (flags.best) return Refused("--best needs a run's folder, not ", flags.run.string());
    return ReadTensors(flags.run);
  }
  const fs::path file = flags.run / (flags.best ? run_files::kBest : run_files::kState);
  if (flags.best && !FileExists(file)) {
    return Refused(flags.run.string(),
                   " has no best state; a run keeps one with --maximize or --minimize");
  }
  TRIB_ASSIGN_OR_RETURN(NamedTensors state, ReadTensors(file));
  if (flags.client) TRIB_RETURN_IF_ERROR(AddClient(flags.run, *flags.client, state));
  return state;
}

// What stands before the model's names in those of the state. An optimiser's moments have the same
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
        "and for personal weights a --client");
  const auto rank = [](const auto& entry) {
    return std::tuple(entry.second, entry.first == "weights.",
                      -std::ranges::count(entry.first, '.'));
  };
  const auto best = *std::ranges::max_element(found, {}, rank);
  for (const auto& other : found) {
    if (other == best || rank(other) != rank(best)) continue;
    return Refused("the state has the model's weights under both '",
                   absl::StripSuffix(best.first, "."), "' and '",
                   absl::StripSuffix(other.first, "."), "'; choose with --from");
  }
  return best.first;
}

// An entry of a model's metadata, by which a later export knows that it may replace the file.
// Protobuf merges a message that is appended to another.
std::string ExportMark() {
  onnx::ModelProto mark;
  onnx::StringStringEntryProto& entry = *mark.add_metadata_props();
  entry.set_key("tributary.written_by");
  entry.set_value("trib export");
  return mark.SerializeAsString();
}

// An export of release 1.0 has no mark, but has the initialisers of the model that it is from.
bool IsExport(const fs::path& file, const Model& model) {
  if (absl::StrContains(ReadFile(file).value_or(""), ExportMark())) return true;
  const absl::StatusOr<Model> other = Catch(kRefused, [&] { return Model(file); });
  return other.ok() && std::ranges::equal(model.initializers(), other->initializers(), {},
                                          &Model::Initializer::name, &Model::Initializer::name);
}

absl::Status Export(const Flags& flags) {
  TRIB_RETURN_IF_ERROR(CheckNotOfRun(flags.output));
  TRIB_ASSIGN_OR_RETURN(const NamedTensors state, ReadState(flags));
  TRIB_ASSIGN_OR_RETURN(const Model model, Catch(kRefused, [&] { return Model(flags.model); }));
  if (std::error_code ignored; fs::equivalent(flags.model, flags.output, ignored))
    return Refused("-o would replace the model that the run started from; name another file");
  models::Weights untrained;
  // A state may also hold what is a constant here, and the export must compute what the run did.
  models::Weights constants;
  for (const Model::Initializer& each : model.initializers())
    (each.is_weight() ? untrained : constants)[each.name] = each.value;
  TRIB_ASSIGN_OR_RETURN(
      const std::string prefix,
      flags.part ? absl::StatusOr<std::string>(*flags.part + ".") : FindPrefix(state, untrained));
  models::Weights trained;
  for (const auto& [name, tensor] : state) {
    if (!name.starts_with(prefix)) continue;
    if (untrained.erase(name.substr(prefix.size())) > 0 ||
        constants.contains(name.substr(prefix.size()))) {
      trained[name.substr(prefix.size())] = tensor;
    } else if (!prefix.empty()) {
      WriteNotice("the model has no place for '" + name + "' of the state");
    }
  }
  if (trained.empty())
    return Refused("the state has none of the model's weights under '", flags.part.value_or(""),
                   "'");
  TRIB_ASSIGN_OR_RETURN(std::string file,
                        Catch(kRefused, [&] { return models::WithWeights(flags.model, trained); }));
  if (!absl::StrContains(file, ExportMark())) file += ExportMark();
  const auto is_export = [&model](const fs::path& path) { return IsExport(path, model); };
  TRIB_RETURN_IF_ERROR(WriteOutputFile(flags.output, std::move(file), {"an export", is_export}));
  if (!untrained.empty()) {
    WriteNotice(absl::StrCat("the state lacks ", Count(std::ssize(untrained), "initialiser"),
                             ", such as '", untrained.begin()->first,
                             "'; each stays as it was. --client adds personal weights"));
  }
  if (std::ranges::any_of(state,
                          [](const auto& entry) { return entry.first.starts_with("preprocess."); }))
    WriteNotice("the model expects inputs that are scaled as the state's 'preprocess' says");
  return absl::OkStatus();
}

}  // namespace

void AddModelCommands(CLI::App& app, Commands& commands) {
  const auto flags = std::make_shared<Flags>();
  CLI::App* const show = AddCommand(
      app, "model", "Show an ONNX model's inputs, outputs and weights", "trib model lenet.onnx");
  show->add_option("FILE", flags->model, "The model")->required();
  show->add_option("--frozen", flags->frozen, "As for tb.load_onnx")->type_name("NAME");
  commands[show] = [flags] { return Show(*flags); };

  CLI::App* const write =
      AddCommand(app, "export", "Write a run's trained weights into its ONNX model",
                 "trib export result --model lenet.onnx -o trained.onnx");
  write->add_option("DIR", flags->run, "The run's --out folder, or a state file")->required();
  write->add_option("--model", flags->model, "The model that the program loads")
      ->type_name("IN.onnx")
      ->required();
  write->add_option("-o,--output", flags->output, "Where to write it")
      ->type_name("OUT.onnx")
      ->required();
  CLI::Option* const best =
      write->add_flag("--best", flags->best, "Take the state that --maximize or --minimize kept");
  write->add_option("--client", flags->client, "Add that client's last personal weights")
      ->type_name("NAME")
      ->excludes(best);
  write->add_option("--from", flags->part, "The part of the state that has the weights")
      ->type_name("NAME");
  commands[write] = [flags] { return Export(*flags); };
}

}  // namespace tributary
