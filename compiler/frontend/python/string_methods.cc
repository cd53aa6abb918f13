#include "compiler/frontend/python/string_methods.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/frontend/interpreter/interpreter.h"
#include "compiler/frontend/python/items.h"
#include "compiler/frontend/python/iteration.h"
#include "compiler/frontend/values/text.h"
#include "tensor/core_functions.h"

namespace tributary::frontend {
namespace {

const std::string& Self(const Objects& a) { return a[0].As<Str>()->text; }

// Requires an ASCII string, for the methods that would otherwise need Unicode's tables.
const std::string& Ascii(const Objects& a) {
  const auto is_plain = [](char c) { return absl::ascii_isprint(c) || absl::ascii_isspace(c); };
  if (!std::ranges::all_of(Self(a), is_plain))
    throw Error("unsupported", "this method takes only ASCII text");
  return Self(a);
}

const std::string& NotEmpty(const Object& value, const char* what) {
  if (RequireStr(value, what).empty()) throw Error("call", what, " is empty");
  return value.As<Str>()->text;
}

Object Join(Interpreter& in, const Objects& a) {
  Tensors parts;
  for (const Object& item : Drain(in, a[1])) {
    if (!IsText(item)) RequireStr(item, "what is joined");
    if (!parts.empty()) parts.push_back(ToText(a[0], false));
    parts.push_back(ToText(item, false));
  }
  return Concatenate(in, parts);
}

Object Split(Interpreter& in, const Objects& a) {
  in.Charge(std::ssize(Self(a)));
  Objects parts;
  const auto add_all = [&parts](const auto& pieces) {
    for (const std::string_view piece : pieces) parts.emplace_back(Str{std::string(piece)});
  };
  IsAbsent(a[1]) ? add_all(absl::StrSplit(Ascii(a), absl::ByAsciiWhitespace(), absl::SkipEmpty()))
                 : add_all(absl::StrSplit(Self(a), NotEmpty(a[1], "the separator")));
  return in.store().NewList(std::move(parts));
}

Native Stripping(bool left, bool right) {
  return [left, right](Interpreter&, const Objects& a) {
    std::string_view text = Ascii(a);
    const std::string unwanted =
        IsAbsent(a[1]) ? " \t\n\v\f\r" : RequireStr(a[1], "the characters");
    if (left) text.remove_prefix(std::min(text.find_first_not_of(unwanted), text.size()));
    return Str{std::string(right ? text.substr(0, text.find_last_not_of(unwanted) + 1) : text)};
  };
}

Native Testing(bool (*matches)(std::string_view, std::string_view)) {
  return [matches](Interpreter&, const Objects& a) {
    return Tensor::Bool(std::ranges::any_of(OneOrMany(a[1]), [&](const Object& end) {
      return matches(Self(a), RequireStr(end, "what is looked for"));
    }));
  };
}

// `{}`, `{0}` and `{name}`, each with an optional `!r` or `!s` and format.
Object FormatFields(Interpreter& in, const Objects& a) {
  Tensors parts;
  int64_t automatic = 0;
  for (std::string_view rest = Self(a); !rest.empty();) {
    const size_t brace = std::min(rest.find_first_of("{}"), rest.size());
    if (brace > 0 || rest.starts_with("{{") || rest.starts_with("}}")) {
      parts.push_back(Text(std::string(rest.substr(0, std::max<size_t>(brace, 1)))));
      rest.remove_prefix(brace > 0 ? brace : 2);
      continue;
    }
    const size_t end = rest.find_first_of("{}", 1);
    if (rest[0] == '}' || end == rest.npos || rest[end] == '{') {
      throw Error("format", "a brace of this format is unmatched or nested")
          .Help("use an f-string");
    }
    auto [name, spec] = std::pair<std::string_view, std::string>(
        absl::StrSplit(rest.substr(1, end - 1), absl::MaxSplits(':', 1)));
    rest.remove_prefix(end + 1);
    const bool repr = absl::ConsumeSuffix(&name, "!r");
    const bool converts = repr || absl::ConsumeSuffix(&name, "!s");
    int64_t position = name.empty() ? automatic++ : 0;
    const bool by_position =
        name.empty() || (absl::ascii_isdigit(name[0]) && absl::SimpleAtoi(name, &position));
    const Object value = by_position ? GetItem(in, a[1], Tensor(position))
                                     : GetItem(in, a[2], Str{std::string(name)});
    parts.push_back(FormatValue(converts ? ToText(value, repr) : value, spec));
  }
  return Concatenate(in, parts);
}

}  // namespace

Namespace StringMethods() {
  Namespace methods;
  methods.Define("join(self, items, /)", Join);
  methods.Define("split(self, /, sep=None)", Split);
  methods.Define("format(self, /, *args, **named)", FormatFields);
  methods.Define("strip(self, characters=None, /)", Stripping(true, true));
  methods.Define("lstrip(self, characters=None, /)", Stripping(true, false));
  methods.Define("rstrip(self, characters=None, /)", Stripping(false, true));
  methods.Define(
      "startswith(self, prefix, /)",
      Testing([](std::string_view text, std::string_view end) { return text.starts_with(end); }));
  methods.Define(
      "endswith(self, suffix, /)",
      Testing([](std::string_view text, std::string_view end) { return text.ends_with(end); }));
  methods.Define("lower(self, /)", [](Interpreter&, const Objects& a) {
    return Str{absl::AsciiStrToLower(Ascii(a))};
  });
  methods.Define("upper(self, /)", [](Interpreter&, const Objects& a) {
    return Str{absl::AsciiStrToUpper(Ascii(a))};
  });
  methods.Define("removeprefix(self, prefix, /)", [](Interpreter&, const Objects& a) {
    return Str{std::string(absl::StripPrefix(Self(a), RequireStr(a[1], "the prefix")))};
  });
  methods.Define("removesuffix(self, suffix, /)", [](Interpreter&, const Objects& a) {
    return Str{std::string(absl::StripSuffix(Self(a), RequireStr(a[1], "the suffix")))};
  });
  methods.Define("replace(self, old, new, /)", [](Interpreter& in, const Objects& a) {
    NotEmpty(a[1], "what is replaced");
    RequireStr(a[2], "the replacement");
    return Join(in, {a[2], Split(in, a)});
  });
  return methods;
}

}  // namespace tributary::frontend
