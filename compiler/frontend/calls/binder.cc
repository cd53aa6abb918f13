#include "compiler/frontend/calls/binder.h"

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "tensor/ops/op_table.h"

namespace tributary::frontend {
namespace {

using Passing = Signature::Passing;

template <typename... Parts>
[[noreturn]] void Fail(const Signature& signature, const Parts&... message) {
  throw Error("call", signature.name, " ", message...)
      .Help("it is called as ", signature.ToString());
}

bool TakesKeyword(const Signature::Parameter& parameter) {
  return parameter.passing == Passing::kEither || parameter.passing == Passing::kKeywordOnly;
}

// The index of the parameter that `keyword` names, or -1.
int FindKeyword(const Signature& signature, const std::string& keyword, bool other_spellings) {
  int respelled = -1;
  for (int i = 0; i < std::ssize(signature.parameters); ++i) {
    const Signature::Parameter& parameter = signature.parameters[i];
    if (!TakesKeyword(parameter)) continue;
    if (parameter.name == keyword) return i;
    if (other_spellings &&
        std::ranges::count(OpTable::OtherSpellings(parameter.name), keyword) > 0) {
      respelled = i;
    }
  }
  return respelled;
}

[[noreturn]] void FailOnKeyword(const Signature& signature, const std::string& keyword) {
  std::vector<std::string> names;
  for (const Signature::Parameter& parameter : signature.parameters) {
    if (parameter.name == keyword) Fail(signature, "takes '", keyword, "' only by position");
    if (TakesKeyword(parameter)) names.push_back(parameter.name);
  }
  Fail(signature, "has no parameter '", keyword, "'", DidYouMean(keyword, names));
}

}  // namespace

Arguments Spread(const Object& tuple, const Object& dict) {
  const Entries* const entries = EntriesOf(dict);
  if (entries == nullptr) throw Error("type", "'**' needs a dict, not ", Describe(dict));
  Arguments arguments{*ItemsOf(tuple)};
  for (size_t i = 0; i < entries->keys.size(); ++i) {
    arguments.keywords.emplace_back(RequireStr(entries->keys[i], "a keyword"), entries->values[i]);
  }
  return arguments;
}

Objects BindArguments(const Signature& signature, Arguments arguments, Store& store,
                      bool other_spellings) {
  const std::vector<Signature::Parameter>& parameters = signature.parameters;
  Objects bound(parameters.size());
  Objects& positional = arguments.positional;
  size_t taken = 0;
  for (; taken < std::min(positional.size(), parameters.size()) &&
         parameters[taken].passing <= Passing::kEither;
       ++taken) {
    bound[taken] = std::move(positional[taken]);
  }
  const auto star = std::ranges::find(parameters, Passing::kStar, &Signature::Parameter::passing);
  if (star != parameters.end()) {
    bound[star - parameters.begin()] = Tuple{Objects(positional.begin() + taken, positional.end())};
  } else if (taken < positional.size()) {
    Fail(signature, "takes ", Count(taken, "positional argument"), ", but was given ",
         positional.size());
  }

  const bool collects = !parameters.empty() && parameters.back().passing == Passing::kDoubleStar;
  Entries others;
  for (auto& [keyword, value] : arguments.keywords) {
    const int index = FindKeyword(signature, keyword, other_spellings);
    if (index < 0 && !collects) FailOnKeyword(signature, keyword);
    if (index < 0 ? others.Find(Str{keyword}) != nullptr : bound[index].defined()) {
      Fail(signature, "was given '", keyword, "' twice");
    }
    if (index < 0) {
      others.Set(Str{keyword}, std::move(value));
    } else {
      bound[index] = std::move(value);
    }
  }
  if (collects) bound.back() = store.NewDict(std::move(others));

  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!bound[i].defined() && !parameters[i].default_text) {
      Fail(signature, "is missing the argument '", parameters[i].name, "'");
    }
  }
  return bound;
}

}  // namespace tributary::frontend
