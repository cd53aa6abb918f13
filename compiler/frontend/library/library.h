#ifndef TRIBUTARY_COMPILER_FRONTEND_LIBRARY_LIBRARY_H_
#define TRIBUTARY_COMPILER_FRONTEND_LIBRARY_LIBRARY_H_

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "compiler/frontend/values/namespace.h"
#include "compiler/program.h"

namespace tributary::models {
class Model;
}  // namespace tributary::models

// The built-in functions and modules of the program language. Each is defined in the file that is
// named after it: Python's own in python/, and those of `tributary` in this folder.
namespace tributary::frontend {

// The tb.param calls of a program, and the settings that override them.
class Parameters {
 public:
  explicit Parameters(Settings settings) : settings_(std::move(settings)) {}

  Object Declare(const std::string& name, const Object& default_value, const Object& range);

  std::vector<std::string> names() const;
  // Returns the parameters that have a range. Throws if a setting names no parameter at all.
  std::vector<Program::Parameter> Finish() const;

 private:
  Settings settings_;
  std::map<std::string, Tensors> declared_;  // The default, then the range if there is one.
  std::vector<Program::Parameter> run_time_;
};

// `print` gets what a module prints while it is compiled.
Namespace PythonBuiltins(std::function<void(const std::string&)> print);

// Returns the modules of Python's standard library that we provide, by their import paths.
Namespace StandardModules();

// Returns the module `tributary`. Paths in the program are relative to `folder`. `library` returns
// a module of stdlib/ by its name.
Object TributaryModule(Parameters& parameters, const std::filesystem::path& folder,
                       const std::function<Object(const std::string&)>& library);
// The members of `tb.ops` that are not in the op table.
Namespace BuildingBlocks(const std::filesystem::path& folder);

// `Ragged[T]`, and what `tb.ragged` has beside its ops.
Object RaggedAnnotation(Interpreter& in, const Objects& a);
Namespace RaggedFunctions();
Object MathModule();

void AddIteration(Namespace& builtins);
void AddCustomRules(Namespace& tb);
void AddDifferentiation(Namespace& tb);
void AddDTypes(Namespace& tb);
void AddFederated(Namespace& tb);
void AddFederatedBlocks(Namespace& ops);
void AddIntrospection(Namespace& ops);
void AddModels(Namespace& tb, const std::filesystem::path& folder);
void AddProtectionBlocks(Namespace& ops);
void AddSecrets(Namespace& tb);
void AddSecretBlocks(Namespace& ops);
void AddStructure(Namespace& tb);
void AddVmap(Namespace& tb);

// Returns what tb.load_onnx gives for `model`.
Object ModelValue(Interpreter& in, const std::shared_ptr<const models::Model>& model);

// These evaluate `tuple[...]` and `Sequence[...]`.
Object TupleAnnotation(Interpreter& in, const Objects& elements);
Object SequenceAnnotation(Interpreter& in, const Objects& element);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_LIBRARY_LIBRARY_H_
