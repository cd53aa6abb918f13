#include "compiler/frontend/left_out.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_split.h"
#include "base/error.h"

namespace tributary::frontend {
namespace {

struct Advice {
  std::string_view names;  // Separated by spaces.
  std::string_view instead;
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

std::string Find(std::span<const Advice> table, std::string_view name) {
  for (const Advice& advice : table) {
    for (const std::string_view candidate : absl::StrSplit(advice.names, ' ')) {
      if (candidate == name) return std::string(advice.instead);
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

std::string HelpForAttribute(const Value& object, std::string_view name) {
  return object.As<Tensor>() ? Find(kArrayAttributes, name) : "";
}

}  // namespace tributary::frontend
