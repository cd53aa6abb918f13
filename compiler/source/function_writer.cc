#include "compiler/source/function_writer.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/error.h"
#include "compiler/ir/asset.h"
#include "compiler/ir/blocks.h"

namespace tributary::source {
namespace {

using ir::IntrinsicId;

constexpr size_t kLongestInlined = 50;
constexpr size_t kMostPending = 16;
constexpr size_t kMostAssignedApart = 200;
constexpr size_t kLongestCitation = 120;

std::string Joined(const std::vector<std::string>& items) { return absl::StrJoin(items, ", "); }
// A tuple, which needs brackets only if it may have to be wrapped.
std::string Listed(const std::vector<std::string>& items) {
  return Joined(items).size() > kLongestInlined && items.size() > 1 ? TupleOf(items)
                                                                    : Joined(items);
}

// Whether `code` may use the variable `name`.
bool Mentions(std::string_view code, std::string_view name) {
  const auto is_in_name = [code](size_t i) {
    return i < code.size() && (absl::ascii_isalnum(code[i]) || code[i] == '_');
  };
  for (size_t at = code.find(name); at != code.npos; at = code.find(name, at + 1)) {
    if (!is_in_name(at - 1) && !is_in_name(at + name.size())) return true;
  }
  return false;
}

// Escapes text so that nothing in it can end the comment.
std::string AsComment(std::string text) {
  size_t end = std::min(text.size(), kLongestCitation);
  while (end > 0 && end < text.size() && (text[end] & 0xC0) == 0x80) --end;
  text.resize(end);
  std::ranges::replace_if(text, absl::ascii_iscntrl, ' ');
  return "# " + text;
}

}  // namespace

FunctionWriter::FunctionWriter(const Globals& globals, ir::Expr lambda)
    : globals_(globals), lambda_(std::move(lambda)), names_(globals.names) {
  CountUses(lambda_);
}

std::string FunctionWriter::Computation(const std::string& name, const Parameters& parameters) && {
  Parameters own = parameters;
  std::vector<std::string> declared, exact, inner;
  for (auto& [wanted, pattern] : own) {
    exact.push_back(Names::Identifier(wanted));
    declared.push_back(exact.back() + ": " + AnnotationOf(pattern.type()));
    inner.push_back(wanted = names_.Fresh(wanted));
  }
  const std::string head = absl::StrCat("@tb.computation\ndef ", name, "(", Joined(declared), "):");
  // A parameter must not shadow a name that the body needs.
  const std::string body = inner == exact ? "" : names_.Fresh(name + "_body");
  Line(body.empty() ? head : absl::StrCat("def ", body, "(", Joined(inner), "):"));
  Body(lambda_, own, lambda_.type().result());
  if (!body.empty())
    absl::StrAppend(&text_, "\n\n", head, "\n    return ", body, "(", Joined(exact), ")\n");
  return std::move(text_);
}

std::string FunctionWriter::MemoizedFunction(const std::string& name) && {
  std::vector<std::string> parameters;
  for (const ir::Expr& leaf : ir::Leaves(ir::ParameterOf(lambda_)))
    parameters.push_back(NameOf(leaf));
  Line(absl::StrCat("def ", name, "(", Joined(parameters), "):"));
  Indented([&] {
    Bindings(lambda_);
    const std::vector<std::string> results = Leaves(ir::ResultOf(lambda_));
    if (!results.empty()) Statement("return " + Listed(results), {});
  });
  return std::move(text_);
}

void FunctionWriter::CountUses(const ir::Expr& lambda) {
  for (const auto& [pattern, value] : ir::BindingsOf(lambda)) {
    ir::ForEachChild(value, [&](const ir::Expr& child) { CountUses(child, lambda); });
    homes_.emplace(pattern, lambda);
  }
  CountUses(ir::ResultOf(lambda), lambda);
}

void FunctionWriter::CountUses(const ir::Expr& atom, const ir::Expr& user) {
  for (const ir::Expr& leaf : ir::Leaves(atom)) {
    if (leaf.As<ir::Lambda>() && !ir::IsMemoizedFunction(leaf)) CountUses(leaf);
    const auto home = homes_.find(leaf);
    if (leaf.As<ir::Reference>())
      uses_[leaf] += home != homes_.end() && home->second == user ? 1 : 2;
  }
}

void FunctionWriter::Line(const std::string& text) { text_ += Wrapped(text, 4 * indent_); }

void FunctionWriter::Statement(const std::string& text, const Location& location) {
  Flush();
  Cite(location);
  Line(text);
}

void FunctionWriter::Flush() {
  for (const auto& [variable, code, location] : std::exchange(pending_, {})) {
    Cite(location);
    Line(NameOf(variable) + " = " + code.text);
  }
}

void FunctionWriter::Cite(const Location& location) {
  if (!location.known() || location.line.get() == cited_) return;
  cited_ = location.line.get();
  Line(AsComment(absl::StrCat(
      std::filesystem::path(cited_->file).filename().string(), ":", cited_->number, ": ",
      absl::StripAsciiWhitespace(cited_->text).substr(0, 2 * kLongestCitation))));
}

void FunctionWriter::Indented(absl::FunctionRef<void()> body) {
  const size_t before = text_.size();
  ++indent_;
  body();
  Flush();
  if (text_.size() == before) Line("pass");
  --indent_;
}

std::string FunctionWriter::NameOf(const ir::Expr& variable, std::string_view otherwise) {
  const auto [known, is_new] = variables_.try_emplace(variable);
  const std::string& own = variable.As<ir::Reference>()->name;
  if (is_new)
    known->second = uses_.contains(variable) ? names_.Fresh(own.empty() ? otherwise : own)
                                             : names_.Fresh("unused");
  return known->second;
}

Code FunctionWriter::Leaf(const ir::Expr& leaf) {
  if (leaf.As<ir::Literal>()) return LiteralOf(leaf);
  if (const auto* data = leaf.As<ir::Data>()) {
    using enum ir::Data::Source;
    if (data->source == kParameter) return {globals_.parameters.at(data->name)};
    if (data->source == kAsset)
      return {absl::StrCat("tb.ops.asset('", data->asset->sha256(), "', ",
                           AnnotationOf(leaf.type()), ")")};
    if (data->source == kClient) return {"tb.client_index()"};
    if (data->source == kStaleness) return {"tb.staleness()"};
    if (data->source == kFractionBits) return {"tb.secret.fraction_bits()"};
    return {data->source == kKey     ? "tb.ops.key()"
            : data->source == kRound ? "tb.round_number()"
                                     : "tb.population_size()"};
  }
  const auto waiting = std::ranges::find(pending_, leaf, &Pending::variable);
  if (waiting == pending_.end()) return {NameOf(leaf)};
  Code code = std::move(waiting->code);
  pending_.erase(waiting);
  return code;
}

std::vector<std::string> FunctionWriter::Leaves(const ir::Expr& atom) {
  std::vector<std::string> leaves;
  for (const ir::Expr& leaf : ir::Leaves(atom)) leaves.push_back(Leaf(leaf).text);
  return leaves;
}

std::vector<std::string> FunctionWriter::LeavesAs(const ir::Expr& atom, const ir::Type& type,
                                                  bool hides_constants) {
  std::vector<std::string> texts = Leaves(atom);
  const std::vector<ir::Type> types = ir::Leaves(type);
  size_t i = 0;
  for (const ir::Expr& leaf : ir::Leaves(atom)) {
    if (leaf.type() != types[i] ||
        (hides_constants && leaf.As<ir::Literal>() && leaf.type().is_tensor())) {
      texts[i] = absl::StrCat("tb.ops.variable(", texts[i], ", ", AnnotationOf(types[i]), ")");
    }
    ++i;
  }
  return texts;
}

void FunctionWriter::NameFields(const ir::Expr& pattern, std::string_view field) {
  if (!pattern.type().is_struct() && !field.empty() && uses_.contains(pattern))
    variables_.emplace(pattern, names_.Fresh(field));
  for (int i = 0; pattern.type().is_struct() && i < std::ssize(pattern.type().names()); ++i) {
    const std::string& own = pattern.type().names()[i];
    NameFields(ir::Select(pattern, i), own.empty() ? field : own);
  }
}

void FunctionWriter::Unpack(const ir::Expr& pattern, const std::string& value,
                            const Location& location) {
  NameFields(pattern, "");
  const std::vector<std::string> leaves = Leaves(pattern);
  if (leaves.empty()) return;
  const ir::Type& type = pattern.type();
  const bool is_nested =
      type.is_struct() && (std::ranges::any_of(type.names(), &std::string::size) ||
                           std::ranges::any_of(type.elements(), &ir::Type::is_struct));
  Statement(absl::StrCat(Listed(leaves), type.is_struct() && leaves.size() == 1 ? "," : "", " = ",
                         is_nested ? "tb.ops.leaves(" + value + ")" : value),
            location);
}

void FunctionWriter::Assign(const ir::Expr& pattern, const std::vector<std::string>& leaves) {
  std::vector<std::string> targets, values;
  size_t i = 0;
  for (const ir::Expr& variable : ir::Leaves(pattern)) {
    if (NameOf(variable) != leaves[i]) {
      targets.push_back(NameOf(variable));
      values.push_back(leaves[i]);
    }
    ++i;
  }
  // The variables are assigned one by one, unless a value needs a variable that an earlier
  // assignment would overwrite.
  bool needs_all_at_once = targets.size() > kMostAssignedApart;
  for (size_t k = 0; k < targets.size() && !needs_all_at_once; ++k) {
    needs_all_at_once =
        std::any_of(values.begin() + k + 1, values.end(),
                    [&](const std::string& value) { return Mentions(value, targets[k]); });
  }
  if (needs_all_at_once) return Statement(Listed(targets) + " = " + Listed(values), {});
  for (size_t k = 0; k < targets.size(); ++k) Statement(targets[k] + " = " + values[k], {});
}

void FunctionWriter::Bindings(const ir::Expr& lambda) {
  for (const ir::Binding& binding : ir::BindingsOf(lambda)) {
    const auto& [pattern, value] = binding;
    if (const auto* op = value.As<ir::OpCall>()) {
      Bind(binding, OpOf(*op, [this](const ir::Expr& operand) { return Leaf(operand); }));
    } else if (const auto* branch = value.As<ir::If>()) {
      Branch(pattern, *branch, value.location());
    } else if (const auto* loop = value.As<ir::While>()) {
      Loop(pattern, *loop, value.location());
    } else if (const std::optional<IntrinsicId> id = ir::CalledIntrinsic(value)) {
      Intrinsic(*id, binding);
    } else {
      MemoizedCall(binding);
    }
  }
}

void FunctionWriter::Bind(const ir::Binding& binding, Code code) {
  const auto& [variable, value] = binding;
  const auto uses = uses_.find(variable);
  if (uses == uses_.end()) return Statement(code.text, value.location());
  if (uses->second > 1 || !variable.As<ir::Reference>()->name.empty() ||
      code.text.size() > kLongestInlined || pending_.size() == kMostPending) {
    Flush();
    return Statement(NameOf(variable) + " = " + code.text, value.location());
  }
  pending_.push_back({variable, std::move(code), value.location()});
}

void FunctionWriter::Branch(const ir::Expr& pattern, const ir::If& branch,
                            const Location& location) {
  const auto is_empty = [&](const ir::Expr& arm) {
    return ir::BindingsOf(arm).empty() && ir::Leaves(pattern).empty();
  };
  const auto write = [&](const ir::Expr& arm) {
    Indented([&] {
      Bindings(arm);
      Assign(pattern, Leaves(ir::ResultOf(arm)));
    });
  };
  const bool negates = is_empty(branch.then_branch);
  const Code condition = Leaf(branch.condition);
  Statement(
      absl::StrCat("if ", negates ? "not " + condition.At(Precedence::kAtom) : condition.text, ":"),
      location);
  write(negates ? branch.else_branch : branch.then_branch);
  if (negates || is_empty(branch.else_branch)) return;
  Line("else:");
  write(branch.else_branch);
}

// The loop's state gets one name for the condition's parameter, the body's parameter and the
// result. It starts as run-time variables, so that the loop is compiled as it stands and not
// unrolled.
void FunctionWriter::Loop(const ir::Expr& pattern, const ir::While& loop,
                          const Location& location) {
  const std::vector<ir::Expr> state = ir::Leaves(pattern);
  for (const ir::Expr& variable : state) uses_[variable] += 2;
  const std::vector<std::string> initial = LeavesAs(loop.initial, pattern.type(), true);
  for (size_t i = 0; i < state.size(); ++i)
    Statement(NameOf(state[i]) + " = " + initial[i], location);
  for (const ir::Expr& part : {loop.condition, loop.body}) {
    size_t i = 0;
    for (const ir::Expr& variable : ir::Leaves(ir::ParameterOf(part)))
      variables_.emplace(variable, NameOf(state[i++]));
  }

  Flush();
  std::string before = std::exchange(text_, "");
  std::string test;
  Indented([&] {
    Bindings(loop.condition);
    test = Leaf(ir::ResultOf(loop.condition)).text;
  });
  const std::string steps = std::exchange(text_, std::move(before));
  if (absl::StripAsciiWhitespace(steps) != "pass") {
    const std::string name = names_.Fresh("goes_on");
    Statement("def " + name + "():", location);
    text_ += steps;
    Line("    return " + std::exchange(test, name + "()"));
  }
  Statement("while " + test + ":", location);
  Indented([&] {
    Bindings(loop.body);
    Assign(pattern, Leaves(ir::ResultOf(loop.body)));
  });
}

void FunctionWriter::MemoizedCall(const ir::Binding& binding) {
  const auto& [pattern, value] = binding;
  const std::string call = absl::StrCat(globals_.functions.at(value.As<ir::Call>()->function), "(",
                                        Joined(Leaves(ir::ArgumentOf(value))), ")");
  const std::vector<std::string> targets = Leaves(pattern);
  Statement(targets.empty() ? call : Listed(targets) + " = " + call, value.location());
}

void FunctionWriter::Intrinsic(IntrinsicId id, const ir::Binding& binding) {
  const ir::Expr& argument = ir::ArgumentOf(binding.value);
  const Location& location = binding.value.location();
  if (id == IntrinsicId::kPrint) return Statement("print(" + Value(argument) + ")", location);
  if (id == IntrinsicId::kFail) return Statement("assert False, " + Value(argument), location);
  if (id == IntrinsicId::kLength) return Bind(binding, {"len(" + Value(argument) + ")"});
  if (id != IntrinsicId::kPush && id != IntrinsicId::kPop) {
    Flush();
    Cite(location);
    const std::string call = ir::IsPrivate(id) ? Private(id, argument) : Federated(id, argument);
    if (binding.pattern.type().is_struct()) return Unpack(binding.pattern, call, {});
    return Statement(NameOf(binding.pattern) + " = " + call, {});
  }
  const ir::Expr list = ir::Select(argument, 0);
  const std::string call =
      absl::StrCat("tb.ops.", Info(id).name, "(", Value(list), ", ",
                   InContainers(list.type().member(), Leaves(ir::Select(argument, 1))), ")");
  id == IntrinsicId::kPush ? Bind(binding, {call}) : Unpack(binding.pattern, call, location);
}

std::string FunctionWriter::Private(IntrinsicId id, const ir::Expr& argument) {
  std::vector<std::string> operands;
  for (const ir::Expr& operand : argument.As<ir::Struct>()->elements)
    operands.push_back(operand.As<ir::Lambda>() ? Define("contribution", operand) : Value(operand));
  return absl::StrCat("tb.ops.", Info(id).name, "(", Joined(operands), ")");
}

std::string FunctionWriter::Federated(IntrinsicId id, const ir::Expr& argument) {
  const auto part = [&argument](int index) { return ir::Select(argument, index); };
  const auto call = [](std::string_view name, const std::vector<std::string>& arguments) {
    return absl::StrCat("tb.", name, "(", Joined(arguments), ")");
  };
  const std::string placement =
      id == IntrinsicId::kValueAtServer || id == IntrinsicId::kEvalAtServer ? "tb.SERVER"
                                                                            : "tb.CLIENTS";
  switch (id) {
    case IntrinsicId::kZip:
      if (ir::Leaves(argument).empty())
        return call("federated_value", {Value(argument), "tb.SERVER"});
      [[fallthrough]];
    case IntrinsicId::kBroadcast:
      return call(Info(id).name, {Value(argument)});
    case IntrinsicId::kValueAtServer:
    case IntrinsicId::kValueAtClients:
      return call("federated_value", {Value(argument), placement});
    case IntrinsicId::kEvalAtServer:
    case IntrinsicId::kEvalAtClients:
      return call(
          "federated_eval",
          {Define(placement == "tb.SERVER" ? "at_server" : "at_client", argument), placement});
    case IntrinsicId::kMap:
      return call("federated_map",
                  {Define(part(1).type().is_at(ir::Placement::kServer) ? "at_server" : "at_client",
                          part(0)),
                   Value(part(1))});
    case IntrinsicId::kCells:
      return call("ops.cells",
                  {Value(part(0)), Define("count", part(1)), Value(part(2)), Value(part(3))});
    case IntrinsicId::kGroupTotals:
      if (argument.type().elements().size() == 3)
        return call("ops.group_totals", {Value(part(0)), Value(part(1)), "True"});
      [[fallthrough]];
    case IntrinsicId::kMask:
    case IntrinsicId::kUnmask:
      return call(absl::StrCat("ops.", Info(id).name), {Value(part(0)), Value(part(1))});
    case IntrinsicId::kShare:
      return call("secret.share", {Value(argument)});
    case IntrinsicId::kShareOf:
      return call("secret.share", {Value(part(0)), Value(part(1))});
    case IntrinsicId::kShareAll:
      return call("ops.share_all", {Value(argument)});
    case IntrinsicId::kOpen:
      return call("ops.open", {Value(argument)});
    case IntrinsicId::kRevealTo:
    case IntrinsicId::kRevealToClient:
      return call("secret.reveal", {Value(part(0)), "to=" + Value(part(1))});
    case IntrinsicId::kPublic:
      return call("secret.public", {Value(argument)});
    case IntrinsicId::kAggregate: {
      const ir::Type total = ir::Strong(part(2).type().parameter()->elements()[0]);
      return call("federated_aggregate",
                  {Value(part(0)), InContainers(total, LeavesAs(part(1), total, false)),
                   Define("accumulate", part(2), &total), Define("combine", part(3), &total),
                   Define("report", part(4))});
    }
    case IntrinsicId::kSubrounds: {
      const ir::Type partial = part(1).type().parameter()->elements()[0];
      return call("ops.subrounds", {Define("up_to_merge", part(0)),
                                    Define("merge", part(1), &partial), AnnotationOf(partial)});
    }
    default:
      throw Error("unsupported", Info(id).name, " cannot be written as source");
  }
}

std::string FunctionWriter::Define(std::string_view name, const ir::Expr& lambda,
                                   const ir::Type* accumulator) {
  Parameters parameters;
  if (accumulator != nullptr) {
    parameters = {{"left", ir::Select(ir::ParameterOf(lambda), 0)},
                  {"right", ir::Select(ir::ParameterOf(lambda), 1)}};
  } else if (lambda.type().parameter() != nullptr) {
    parameters = {{"value", ir::ParameterOf(lambda)}};
  }
  std::vector<std::string> declared;
  for (auto& [wanted, pattern] : parameters) {
    declared.push_back(wanted = pattern.As<ir::Reference>() ? NameOf(pattern, wanted)
                                                            : names_.Fresh(wanted));
  }
  std::string own = names_.Fresh(name);
  if (!text_.ends_with(":\n") && !text_.ends_with("\n\n")) text_ += "\n";
  Line(absl::StrCat("def ", own, "(", Joined(declared), "):"));
  Body(lambda, parameters, accumulator ? *accumulator : lambda.type().result());
  text_ += "\n";
  return own;
}

void FunctionWriter::Body(const ir::Expr& lambda, const Parameters& parameters,
                          const ir::Type& result) {
  Indented([&] {
    for (const auto& [name, pattern] : parameters) {
      if (pattern.type().is_struct()) {
        Unpack(pattern, name, {});
      } else {
        variables_.emplace(pattern, name);
      }
    }
    Bindings(lambda);
    Statement("return " + InContainers(result, Leaves(ir::ResultOf(lambda))), {});
  });
}

}  // namespace tributary::source
