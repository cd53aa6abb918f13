#include "compiler/frontend/python/left_out.h"

#include <algorithm>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/error.h"
#include "base/options.h"

namespace tributary::frontend {
namespace {

struct Advice {
  std::string_view names;  // Separated by spaces.
  std::string_view instead;
  std::string_view option;  // If not empty, the advice ends with the name of this option.
};

constexpr Advice kBuiltins[] = {
    {"open input", "a program has no files or terminal: take data as a parameter of a computation"},
    {"eval exec compile globals locals vars __import__",
     "write the code out, and keep values in a dict"},
    {"set frozenset", "use a tuple or a dict, or tb.unique_values on an array"},
    {"type issubclass", "use isinstance, or x.dtype"},
    {"id hash", "compare with == or 'is'"},
    {"object super setattr delattr", "use a NamedTuple, and x._replace(field=value) to change it"},
    {"complex", "keep the real and imaginary parts in two arrays"},
    {"bytes bytearray memoryview chr ord", "use an array of uint8"},
    {"bin hex oct", "use a format, as in f\"{x:#x}\""},
    {"exit quit breakpoint", "use return, assert or print"},
    {"Exception ValueError TypeError RuntimeError KeyError IndexError NotImplementedError",
     "write assert condition, \"message\""},
};

constexpr Advice kImports[] = {
    {"numpy jax torch tensorflow scipy",
     "arrays and their functions are in tributary: import tributary as tb"},
    {"random secrets", "use tb.random"},
    {"dataclasses enum attr", "use typing.NamedTuple"},
    {"itertools operator", "write a comprehension or a lambda"},
    {"copy", "arrays never change, and tb.tree_map(lambda x: x, tree) copies containers"},
    {"os sys pathlib argparse json csv pandas",
     "data comes through a computation's parameters, and settings through tb.param"},
    {"time datetime", "tb.round_number() is the only clock, so that a run can be repeated"},
    {"logging warnings", "use print"},
};

constexpr Advice kArrayAttributes[] = {
    {"backward grad requires_grad requires_grad_", "differentiate a function: tb.grad(f)(x)"},
    {"to float double long int type", "convert with x.astype(tb.float32), say"},
    {"numpy cpu cuda clone contiguous",
     "there is one kind of array, and it never changes: use x itself"},
    {"dim", "use x.ndim"},
    {"numel", "use x.size"},
    {"sort fill", "arrays are immutable: use tb.sort(x) or tb.full_like(x, value)"},
};

constexpr Advice kModuleAttributes[] = {
    {"jit compile pmap", "everything is compiled already: call the function itself"},
    {"lax scan cond while_loop fori_loop", "write Python's own if, for and while"},
    {"vectorize", "use tb.vmap"},
    {"ravel_pytree flatten_util", "use tb.tree_ravel"},
    {"jacfwd", "use tb.jacobian, or tb.jvp for one direction"},
    {"tree tree_util tree_flatten tree_unflatten tree_reduce",
     "use tb.tree_map and tb.tree_leaves"},
    {"PRNGKey key split fold_in seed manual_seed default_rng",
     "a draw takes no key or generator: each one differs, and follows ", "seed"},
    {"no_grad", "use tb.stop_gradient"},
};

// Advice for two paths that did not join, keyed by words in the reason. The first match applies.
constexpr std::pair<std::string_view, std::string_view> kJoins[] = {
    {"@", "placed values cannot be chosen at run time; choose inside tb.federated_map"},
    {"not assigned", "assign it before the branch or loop too, since a loop may not run at all"},
    {"grows at run time", kHelpForCollecting},
    {"of length", "a tuple has a fixed length; use a list"},
    {"other keys", "give the dict all its keys before the branch or loop"},
    {"function", "a function cannot be chosen at run time; call each one in its own branch"},
    {"None", "start from a value of the same type, such as math.inf or tb.zeros_like(x)"},
};

std::string Find(std::span<const Advice> table, std::string_view name) {
  for (const Advice& advice : table) {
    for (const std::string_view candidate : absl::StrSplit(advice.names, ' ')) {
      if (candidate != name) continue;
      return absl::StrCat(advice.instead, advice.option.empty() ? "" : Option(advice.option));
    }
  }
  return "";
}

}  // namespace

void RefuseLeftOutBuiltin(std::string_view name) {
  const std::string instead = Find(kBuiltins, name);
  if (!instead.empty())
    throw Error("unsupported", "the language has no '", name, "'").Help(instead);
}

std::string HelpForImport(std::string_view module) {
  const std::string instead = Find(kImports, module);
  return instead.empty() ? "" : instead + "; ";
}

std::string HelpForAttribute(const Object& object, std::string_view name) {
  const auto* module = object.As<Module>();
  if (module && module->name.starts_with("tributary")) return Find(kModuleAttributes, name);
  return object.As<Tensor>() ? Find(kArrayAttributes, name) : "";
}

std::string HelpForJoin(std::string_view reason) {
  for (const auto& [words, instead] : kJoins) {
    if (absl::StrContains(reason, words)) return std::string(instead);
  }
  if (absl::StrContains(reason, "float32") && absl::StrContains(reason, "float64")) {
    return "a float64 array, which a placed float is, widens the float32 it meets: use it as "
           "float(x)";
  }
  return "give it one type and rank on every path: start a sum of arrays from tb.zeros(shape), say";
}

}  // namespace tributary::frontend
