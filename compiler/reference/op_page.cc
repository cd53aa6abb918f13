#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/frontend/calls/op_call.h"
#include "compiler/reference/reference.h"
#include "tensor/ops/op_table.h"

namespace tributary {
namespace {

constexpr const char* kIntroduction = R"(# Ops

Every op of the op table, under its name after `tb.`. [Arrays](arrays.md) says whose meaning each has,
and where it differs. `./bazelw run //compiler/reference:write` generates this page.
)";

constexpr const char* kPrimitives = R"(
## Primitives

The other ops are made of these and of the element-wise ones above. `trib explain` shows them when it
prints a program's source. Their attributes are constants, and their axes are never negative.

| Primitive | Derivative |
|---|---|
)";

constexpr const char* kRequired = R"(
## Required ops

These have no definition in other ops, so a [tensor kind](tensors.md#add-a-kind) implements each that
its users reach:

)";

constexpr size_t kLineLength = 100;

std::string Row(const Op& op) {
  std::vector<std::string> others;
  for (const auto& [name, spelling] : OpTable::Get().spellings()) {
    if (spelling.original != &op) continue;
    others.push_back(absl::StrCat(
        "`", spelling.respelled == &op ? name : spelling.respelled->signature.ToString(), "`"));
  }
  const std::string result = !op.fields.empty()
                                 ? absl::StrCat(" -> (", absl::StrJoin(op.fields, ", "), ")")
                             : op.returns_tuple ? " -> tuple"
                                                : "";
  Signature shown = op.signature;
  for (Signature::Parameter& parameter : shown.parameters) {
    if (frontend::DefaultsToPhase(op, parameter.name)) parameter.default_text = "tb.is_training()";
  }
  return absl::StrCat("| `", shown.ToString(), result, "` | ", absl::StrJoin(others, ", "), " |\n");
}

std::string PrimitiveRow(const Op& op) {
  const char* const rule = op.primitive->pullback             ? "both modes"
                           : op.primitive->piecewise_constant ? "zero"
                                                              : "none";
  return absl::StrCat("| `", op.signature.ToString(), "` | ", rule, " |\n");
}

std::string Keywords() {
  std::set<std::string> parameters;
  for (const auto& [name, op] : OpTable::Get().ops()) {
    for (const Signature::Parameter& parameter : op.signature.parameters)
      parameters.insert(parameter.name);
  }
  std::string text = "\n## Other keywords\n\n| Where an op has | It also takes |\n|---|---|\n";
  for (const std::string& parameter : parameters) {
    const auto others = OpTable::OtherSpellings(parameter);
    if (!others.empty())
      absl::StrAppend(&text, "| `", parameter, "` | `", absl::StrJoin(others, "`, `"), "` |\n");
  }
  return text;
}

std::string Required() {
  std::string text = kRequired;
  size_t line_start = text.size();
  for (const std::string& name : RequiredOps()) {
    if (text.size() + name.size() + 4 > line_start + kLineLength) {
      text.back() = '\n';
      line_start = text.size();
    }
    absl::StrAppend(&text, "`", name, "`, ");
  }
  return text.replace(text.size() - 2, 2, ".\n");
}

}  // namespace

std::string OpPage() {
  std::map<std::string_view, std::string> families;
  std::string primitives;
  for (const auto& [name, op] : OpTable::Get().ops()) {
    name.starts_with("ops.") ? primitives += PrimitiveRow(op) : families[op.family] += Row(op);
  }
  std::string page = kIntroduction;
  for (const auto& [family, rows] : families)
    absl::StrAppend(&page, "\n## ", family, "\n\n| Op | Also spelled |\n|---|---|\n", rows);
  return absl::StrCat(page, Keywords(), kPrimitives, primitives, Required());
}

}  // namespace tributary
