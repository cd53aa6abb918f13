#ifndef TRIBUTARY_COMPILER_WORKSPACE_WORKSPACE_H_
#define TRIBUTARY_COMPILER_WORKSPACE_WORKSPACE_H_

#include <deque>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/compile.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/library/library.h"
#include "compiler/workspace/inferred_rows.h"

namespace tributary {

// Returns a module whose members are the variables of `frame`, and `otherwise` for any other name.
frontend::Object ModuleOf(const std::string& name, const std::shared_ptr<frontend::Frame>& frame,
                          const frontend::Object& otherwise = {});

// One pass of the compiler: an interpreter, with the modules that it can import. Its methods throw
// an Error. It must end on the thread that made it, since ops there go to its builder.
class Workspace final : frontend::Interpreter::World {
 public:
  // Imports and models are looked for in `folder`. The other arguments must outlive it.
  Workspace(std::filesystem::path folder, const CompileOptions& options, InferredRows& rows);

  // Returns what `pass` makes in a new workspace. If that shows that the program reads only some
  // fields of a dataset, `pass` runs once more without the others.
  static Program Compile(const std::filesystem::path& folder, const CompileOptions& options,
                         absl::FunctionRef<Program(Workspace&)> pass);

  frontend::Interpreter& interpreter() { return in_; }
  const frontend::Parameters& parameters() const { return parameters_; }

  // A module cannot run inside a function that is being traced, so this must come before any
  // function of a program is called.
  void ImportWholeLibrary();

  using NamedValues = std::vector<std::pair<std::string, frontend::Object>>;
  // Runs a file, and returns its variables in the order of their first assignments.
  NamedValues RunFile(std::string_view source, const std::string& file);

  // Traces the computations among `values`. Those with the names of entry points are the program.
  Program Link(const NamedValues& values);
  // The containers around the result of each computation that Link has traced.
  const std::map<std::string, frontend::Layout>& results() const { return results_; }

 private:
  frontend::Object FindBuiltin(const std::string& name) override;
  std::vector<std::string> BuiltinNames() override { return Builtins().names(); }
  frontend::Object Import(const std::string& path) override;
  frontend::Object RowsOf(const std::string& dataset, std::optional<DType> floats) override;
  void Notice(const std::string& text) override;

  // These two are made on first use, so that a workspace for one op costs little.
  const frontend::Namespace& Builtins();
  const frontend::Namespace& Provided();
  frontend::Object ImportLibrary(const std::string& name);
  frontend::Object ImportFile(const std::string& name);

  const std::filesystem::path folder_;
  const CompileOptions& options_;
  InferredRows& rows_;
  std::deque<syntax::Body> files_;
  frontend::Parameters parameters_;
  std::optional<frontend::Namespace> builtins_;
  std::optional<frontend::Namespace> provided_;
  frontend::Interpreter in_;
  // An entry is undefined while its file is running.
  std::map<std::string, frontend::Object> imported_;
  std::map<std::pair<std::string, std::optional<DType>>, frontend::Object> row_classes_;
  std::map<std::string, frontend::Layout> results_;
  std::set<std::string> notices_;
};

}  // namespace tributary

#endif  // TRIBUTARY_COMPILER_WORKSPACE_WORKSPACE_H_
