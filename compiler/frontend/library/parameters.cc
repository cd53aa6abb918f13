#include <algorithm>
#include <ranges>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/options.h"
#include "base/spelling.h"
#include "compiler/frontend/library/library.h"
#include "compiler/frontend/values/text.h"
#include "compiler/ir/builder.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

Tensor RequirePythonConstant(const Object& value, const char* what) {
  const auto* number = value.As<Tensor>();
  if (!value.As<Str>() && !(number && number->weak() && number->is_dense())) {
    throw Error("param", what, " must be a constant bool, int, float or str, not ",
                Describe(value));
  }
  return RequireTensor(value, what);
}

// The default, the low end and the high end, as integers if all three are and else as floats.
Tensors WithRange(const Tensor& default_value, const Object& range) {
  if (ItemsOf(range) == nullptr || ItemsOf(range)->size() != 2)
    throw Error("param", "range is (low, high)");
  Tensors values = {default_value};
  for (const Object& end : *ItemsOf(range))
    values.push_back(RequirePythonConstant(end, "an end of the range"));
  if (!std::ranges::all_of(values, IsNumeric, &Tensor::dtype))
    throw Error("param", "only a number has a range");
  DType dtype = values[0].dtype();
  for (const Tensor& value : values) dtype = PromoteDTypes(dtype, value.dtype());
  for (Tensor& value : values) value = Cast(value, dtype, true);
  return values;
}

}  // namespace

Object Parameters::Declare(const std::string& name, const Object& default_value,
                           const Object& range) {
  const Tensor constant = RequirePythonConstant(default_value, "the default");
  const Tensors values = IsAbsent(range) ? Tensors{constant} : WithRange(constant, range);
  const auto [declared, is_new] = declared_.try_emplace(name, values);
  if (!std::ranges::equal(declared->second, values, Identical)) {
    throw Error("param", "'", name, "' is already a parameter, with another default or range");
  }
  const auto setting = settings_.find(name);
  const Tensor value = setting == settings_.end()
                           ? values[0]
                           : ParseSetting(name, setting->second, values[0].dtype());
  if (values.size() == 1) return FromTensor(value);
  if (is_new) run_time_.push_back({name, values[1], values[2], value});
  return ir::ToTensor(ir::MakeParameter(name, value.dtype()));
}

std::vector<std::string> Parameters::names() const {
  const auto keys = std::views::keys(declared_);
  return {keys.begin(), keys.end()};
}

std::vector<Program::Parameter> Parameters::Finish() const {
  for (const auto& [name, text] : settings_) {
    if (declared_.contains(name)) continue;
    throw Error("param", Option("set", name), ": the program has no tb.param of that name",
                DidYouMean(name, names()))
        .Help(declared_.empty() ? "it has none at all" : "it has " + absl::StrJoin(names(), ", "));
  }
  return run_time_;
}

}  // namespace tributary::frontend
