#include <array>
#include <memory>
#include <string>

#include "CLI/CLI.hpp"
#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "cmd/cli/commands.h"
#include "cmd/cli/console.h"
#include "cmd/cli/text_table.h"
#include "compiler/onnx/model.h"
#include "launch/output_file.h"
#include "launch/report_file.h"
#include "runtime/store/model_export.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;
using models::Model;

struct Flags {
  ExportRequest request;
  std::vector<std::string> frozen;
  std::vector<std::string> trainable;
  fs::path output;
};

std::string Describe(const Model& model) {
  constexpr std::array kRoles = {"trained", "running statistic", "frozen", "constant"};
  std::vector<std::vector<std::string>> rows = {{"name", "type", "role"}};
  for (const auto& [name, type] : model.inputs()) rows.push_back({name, type, "input"});
  for (const auto& [name, type] : model.outputs()) rows.push_back({name, type, "output"});
  int64_t trained = 0;
  for (const Model::Initializer& each : model.initializers()) {
    rows.push_back({each.name, each.value.spec().ToString(), kRoles[static_cast<int>(each.role)]});
    if (each.role == Model::Initializer::Role::kWeight) trained += each.value.size();
  }
  if (const auto& obstacle = model.obstacle())
    WriteNotice(
        absl::StrCat("this file cannot be trained: ", obstacle->cause, "; ", obstacle->remedy));
  return absl::StrCat(Count(trained, "trained parameter"), "\n\n", TextTable(rows));
}

absl::Status Show(const Flags& flags) {
  models::ModelOptions options{flags.frozen};
  if (!flags.trainable.empty()) options.trainable = flags.trainable;
  TRIB_ASSIGN_OR_RETURN(const Model model,
                        Catch(kRefused, [&] { return Model(flags.request.model, options); }));
  return WriteOutput(Describe(model));
}

absl::Status ExportTrees(const ExportRequest& request, const fs::path& output) {
  if (output.extension() != ".json" || request.best || request.client)
    return Refused("--model is required, except to write boosted trees to a .json file");
  TRIB_ASSIGN_OR_RETURN(const report::Record run, report::Record::Read(request.run));
  return SaveTrees(run, output, request.from.value_or(""));
}

absl::Status Export(const ExportRequest& request, const fs::path& output) {
  if (request.model.empty()) return ExportTrees(request, output);
  TRIB_RETURN_IF_ERROR(CheckNotOfRun(output));
  if (std::error_code ignored; fs::equivalent(request.model, output, ignored))
    return Refused("-o would replace the model that the run started from; name another file");
  TRIB_ASSIGN_OR_RETURN(const models::ModelBytes files, ExportModel(request, output, WriteNotice));
  const auto is_export = [&](const fs::path& path) { return IsExportOf(request.model, path); };
  TRIB_RETURN_IF_ERROR(CheckOutputFile(output, {"an export", is_export}));
  const absl::Status written = files.Write(output);
  return written.ok() ? written : Refused(written.message());
}

}  // namespace

void AddModelCommands(CLI::App& app, Commands& commands) {
  const auto flags = std::make_shared<Flags>();
  CLI::App* const show = AddCommand(
      app, "model", "Show an ONNX model's inputs, outputs and weights", "trib model lenet.onnx");
  show->add_option("FILE", flags->request.model, "The model")->required();
  show->add_option("--frozen", flags->frozen, "As for tb.load_onnx")->type_name("NAME");
  show->add_option("--trainable", flags->trainable, "As for tb.load_onnx")->type_name("NAME");
  commands[show] = [flags] { return Show(*flags); };

  CLI::App* const write = AddCommand(
      app, "export", "Write a run's trained weights into its ONNX model, or its trees for XGBoost",
      "trib export result --model lenet.onnx -o trained.onnx");
  write->add_option("DIR", flags->request.run, "The run's --out folder, or a state file")
      ->required();
  write->add_option("--model", flags->request.model, "The model that the program loads")
      ->type_name("IN.onnx");
  write->add_option("-o,--output", flags->output, "Where to write it")
      ->type_name("OUT.onnx|OUT.json")
      ->required();
  CLI::Option* const best = write->add_flag("--best", flags->request.best,
                                            "Take the state that --maximize or --minimize kept");
  write->add_option("--client", flags->request.client, "Add that client's last personal weights")
      ->type_name("NAME")
      ->excludes(best);
  write->add_option("--from", flags->request.from, "The part of the state or result that has them")
      ->type_name("NAME");
  commands[write] = [flags] { return Export(flags->request, flags->output); };
}

}  // namespace tributary
