#ifndef TRIBUTARY_COMPILER_PROGRAM_H_
#define TRIBUTARY_COMPILER_PROGRAM_H_

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/ir/asset.h"
#include "compiler/mergeable/entry.h"

namespace tributary {

// Values for tb.param by name, as the text that the user gave.
using Settings = std::map<std::string, std::string>;

// What a job runs: either the entry point `main`, or a process made of `initialize`, `step` and
// optionally `evaluate`. The constructor verifies it. A program with neither can be checked, but
// not run.
class Program {
 public:
  static constexpr std::string_view kMain = "main";
  static constexpr std::string_view kInitialize = ir::kInitialize;
  static constexpr std::string_view kStep = ir::kStep;
  static constexpr std::string_view kEvaluate = ir::kEvaluate;

  // A tb.param with a range. The three values are Python scalars of one dtype.
  struct Parameter {
    std::string name;
    Tensor low;
    Tensor high;
    Tensor default_value;
  };

  struct Declaration {
    std::string name;
    ir::Type type;
  };

  // Throws an Error unless the entry points fit together.
  Program(std::vector<ir::Entry> entries, std::vector<Parameter> parameters,
          std::vector<Declaration> computations, bool declares_cells = true);

  static bool IsEntryPoint(std::string_view name);

  const std::vector<ir::Entry>& entries() const { return entries_; }
  // Returns null if there is no entry point of that name.
  const ir::Entry* Find(std::string_view name) const;
  bool is_process() const { return Find(kStep) != nullptr; }

  // Whether any stage is joint.
  bool uses_secrets() const;
  const std::vector<Parameter>& parameters() const { return parameters_; }
  // Returns the value of each of parameters(). Refuses a setting that names no parameter, or that
  // is outside its parameter's range.
  absl::StatusOr<std::map<std::string, Tensor>> ResolveParameters(const Settings& settings) const;

  // Its assets, and those of them that clients' code reads. Several may have the same hash.
  const Assets& assets() const { return assets_; }
  const Assets& assets_of_clients() const { return assets_of_clients_; }
  // Has each asset look for its file in `folder`.
  void SetAssetFolder(const std::filesystem::path& folder) const;
  // Calls Asset::Load on each. This must succeed before the program runs.
  absl::Status LoadAssets() const;

  // Lists every computation in the source, including those that are not entry points.
  const std::vector<Declaration>& computations() const { return computations_; }

  // Whether its library has the calls of compiler/ir/cells.h. That of release 1.0 has none.
  bool declares_cells() const { return declares_cells_; }

 private:
  void CheckProcess() const;
  void CheckParameters() const;
  void FindAssets();

  std::vector<ir::Entry> entries_;
  std::vector<Parameter> parameters_;
  std::vector<Declaration> computations_;
  bool declares_cells_;
  Assets assets_;
  Assets assets_of_clients_;
};

// Throws unless `result`, the type that step returns, is a pair of the next `state` and metrics.
void CheckStepResult(const ir::Type& state, const ir::Type& result);

// Parses a setting as a Python scalar of `dtype`. On bad text, throws an Error that names it.
Tensor ParseSetting(const std::string& name, const std::string& text, DType dtype);

}  // namespace tributary

#endif  // TRIBUTARY_COMPILER_PROGRAM_H_
