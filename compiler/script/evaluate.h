#ifndef TRIBUTARY_COMPILER_SCRIPT_EVALUATE_H_
#define TRIBUTARY_COMPILER_SCRIPT_EVALUATE_H_

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/compile.h"
#include "compiler/script/script.h"

// Replays a script, for one of its values or for a program.
namespace tributary::script {

// A value of the interpreter as plain data, which outlives the interpreter.
struct Outcome {
  enum class Kind {
    kNone,
    kArray,  // `array` is undefined in a layout.
    kText,
    kTuple,  // For a NamedTuple, `own` is its class if the script has that.
    kList,
    kDict,
    kPlaced,  // Only in a layout: a placed value or a sequence, whose member is the one item.
    // The others exist only in the compiler, and `text` describes them. If one is a value of the
    // script, such as a function that came back, `own` says which.
    kComputation,  // Its keys are the names of its parameters.
    kModule,       // Its keys are the names of its members.
    kOp,           // `text` is its name in the op table.
    kType,
    kRunTime,  // An array whose elements only a run knows.
    kOther,
  };

  Kind kind = Kind::kNone;
  Tensor array;
  std::string text;
  std::vector<Outcome> items;
  std::vector<Outcome> keys;
  std::optional<ValueId> own;
};

// What the last step of a script gave, and what else it did.
struct Evaluation {
  Outcome result;
  // The names of the tb.param calls of the whole script.
  std::vector<std::string> parameters;
  bool has_read_variables = false;
  // The new values of the script's variables, and the new contents of its lists and dicts.
  std::vector<std::pair<VariableId, Outcome>> variables;
  std::vector<std::pair<ValueId, Outcome>> containers;
  // Whether it changed any other object, as a function's `defvjp` does.
  bool has_effect = false;
};

// The last step of `script` must make a value. Imports and models are looked for in `folder`.
absl::StatusOr<Evaluation> Evaluate(const Script& script, const std::filesystem::path& folder,
                                    const CompileOptions& options);

struct CompiledScript {
  Program program;
  // The containers around the result of each computation.
  std::map<std::string, Outcome> layouts;
};

// `computations` are as the variables of a file are: their names say which are entry points.
absl::StatusOr<CompiledScript> Compile(const Script& script, const NamedValues& computations,
                                       const std::filesystem::path& folder,
                                       const CompileOptions& options);

// The names of an array's methods.
std::vector<std::string> ArrayMethods();

}  // namespace tributary::script

#endif  // TRIBUTARY_COMPILER_SCRIPT_EVALUATE_H_
