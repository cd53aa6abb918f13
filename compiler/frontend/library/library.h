#ifndef TRIBUTARY_COMPILER_FRONTEND_LIBRARY_LIBRARY_H_
#define TRIBUTARY_COMPILER_FRONTEND_LIBRARY_LIBRARY_H_

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "compiler/frontend/values/namespace.h"
#include "compiler/program.h"

// The functions and modules that a program finds already there. Each is in the file of its name.
namespace tributary::frontend {

// The tb.param calls of a program, and the settings that override them.
class Parameters {
 public:
  explicit Parameters(Settings settings) : settings_(std::move(settings)) {}

  Object Declare(const std::string& name, const Object& default_value, const Object& range);

  // Those with a range. Throws if a setting names no parameter at all.
  std::vector<Program::Parameter> Finish() const;

 private:
  Settings settings_;
  std::map<std::string, Tensors> declared_;  // The default, then the range if there is one.
  std::vector<Program::Parameter> run_time_;
};

// `print` gets what a module prints while it is compiled.
Namespace PythonBuiltins(std::function<void(const std::string&)> print);

// Those of Python's standard library, by the path that imports them.
Namespace StandardModules();

// Files that a program names are found from `folder`. `library` gives a module of stdlib/ by its
// name.
Object TributaryModule(Parameters& parameters, const std::filesystem::path& folder,
                       const std::function<Object(const std::string&)>& library);
// The members of `tb.ops` that are not in the op table.
Namespace BuildingBlocks();

// `Ragged[T]`, and what `tb.ragged` has beside its ops.
Object RaggedAnnotation(Interpreter& in, const Objects& a);
Namespace RaggedFunctions();
Object MathModule();

void AddIteration(Namespace& builtins);
void AddCustomRules(Namespace& tb);
void AddDifferentiation(Namespace& tb);
void AddDTypes(Namespace& tb);
void AddFederated(Namespace& tb);
void AddIntrospection(Namespace& ops);
void AddModels(Namespace& tb, const std::filesystem::path& folder);
void AddProtectionBlocks(Namespace& ops);
void AddSecrets(Namespace& tb);
void AddSecretBlocks(Namespace& ops);
void AddStructure(Namespace& tb);

// The subscripts of `tuple` and `Sequence`.
Object TupleAnnotation(Interpreter& in, const Objects& elements);
Object SequenceAnnotation(Interpreter& in, const Objects& element);

}  // namespace tributary::frontend

#endif  // TRIBUTARY_COMPILER_FRONTEND_LIBRARY_LIBRARY_H_
