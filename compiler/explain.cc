#include "compiler/explain.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/byte_count.h"
#include "base/error.h"
#include "base/escaping.h"
#include "base/spelling.h"
#include "compiler/disclosure/partial_parts.h"
#include "compiler/disclosure/row_flow.h"
#include "compiler/disclosure/summary.h"
#include "compiler/encoding.h"
#include "compiler/ir/analysis.h"
#include "compiler/ir/blocks.h"
#include "compiler/ir/group_totals.h"
#include "compiler/ir/secrets.h"
#include "tensor/storage/format.h"

namespace tributary {
namespace {

// Names are the analyst's text, and so are the types and places that hold them. None may forge a
// line.
template <typename Named>
std::string OneLine(const Named& named) {
  return WithoutControls(absl::StrCat(named), "");
}

std::string SizeOf(const ir::Type& type) {
  const std::optional<int64_t> bytes = ir::StaticBytes(type);
  if (!bytes) return "size depends on the data";
  if (*bytes < 1000) return Count(*bytes, "byte");
  return absl::StrCat(*bytes, " bytes, ", FormatBytes(*bytes));
}

class EntryReport {
 public:
  EntryReport(const ir::Entry& entry, std::string& text) : entry_(entry), text_(text) {
    for (const auto& [name, pattern] : entry.parameters()) {
      for (const ir::Expr& variable : ir::Leaves(pattern)) parameters_.emplace(variable, name);
    }
  }

  // `forecasts` is either empty or has one entry for each stage.
  void Write(const std::vector<std::string>& forecasts) {
    const ir::Expr whole = entry_.AsLambda();
    const size_t stages = entry_.stages().size();
    absl::StrAppend(&text_, "\n", entry_.name(), ": ", OneLine(whole.type()), "\n");
    if (stages == 0) text_ += "  no stages: it runs at the server alone\n";
    for (size_t i = 0; i < stages; ++i) {
      const ir::Stage& stage = entry_.stages()[i];
      const ir::Traffic& traffic = entry_.traffic(i);
      absl::StrAppend(
          &text_, "  stage ", i + 1, " of ", stages,
          traffic.is_joint ? ", in which the clients are parties that compute on secrets" : "",
          "\n");
      List("the server sends", traffic.sent, true);
      List("each client reads", traffic.held, false);
      Groups(stage);
      Secrets(stage);
      if (traffic.is_joint && !forecasts.empty())
        absl::StrAppend(&text_, "    the protocols take ", forecasts[i], "\n");
      List("each client keeps for a later stage", traffic.kept, false);
      List("each client stores as its state, which a site never sends", traffic.stored, false);
      Noise(stage);
      std::vector<ir::Expr> masked = ir::PartsOfPartial(stage);
      const auto open = std::ranges::stable_partition(
          masked, [&](const ir::Expr& partial) { return ir::IsMasked(stage, partial); });
      const std::vector<ir::Expr> plain(open.begin(), open.end());
      masked.erase(open.begin(), open.end());
      List("each subround returns masked, so that the server learns only the cohort's sum", masked,
           false);
      List("each subround returns, for merging", plain, masked.empty());
      List("each client releases its own", traffic.released, false);
      Messages(stage);
    }
    if (ir::UsesPrivacy(entry_)) Protection();
  }

 private:
  // Describes those settings of a private sum that are constants.
  static std::string Settings(const ir::Expr& call) {
    std::string text;
    const ir::Expr& argument = ir::ArgumentOf(call);
    for (const auto& [index, name] : {std::pair{3U, "clip"}, {4U, "rate"}, {5U, "noise"}}) {
      if (index >= argument.type().elements().size()) continue;
      const ir::Expr operand = ir::Select(argument, index);
      const auto* literal = operand.As<ir::Literal>();
      if (literal == nullptr) continue;
      absl::StrAppend(&text, text.empty() ? ": " : ", ", name, " ",
                      absl::StrJoin(literal->value.values<double>(), " and "));
    }
    return text;
  }

  void Noise(const ir::Stage& stage) {
    std::string last;
    ir::Visit(ir::MakeBlock(stage.up_to_merge, stage.partial), [&](const ir::Expr& node) {
      const std::optional<ir::IntrinsicId> id = ir::CalledIntrinsic(node);
      if (!ir::IsPrivate(id)) return;
      const std::string line = absl::StrCat(
          id == ir::IntrinsicId::kPrivateSum
              ? "    each client samples and clips its rows, and adds noise to their sum"
              : "    each client is sampled and clipped, and the server adds the noise",
          Where(node), Settings(node), "\n");
      if (std::exchange(last, line) != line) text_ += line;
    });
  }

  // Reports, for each dataset, whether a site with a privacy budget would accept the program.
  void Protection() {
    for (const ir::Entry::Parameter& parameter : entry_.parameters()) {
      if (!parameter.pattern.type().is_placed() || !ir::IsPerClient(parameter.pattern.type()))
        continue;
      try {
        ir::CheckOnlyPrivateSumsSee(entry_, parameter);
        absl::StrAppend(&text_, "  ", OneLine(parameter.name),
                        " leaves a client only with noise\n");
      } catch (const Error& error) {
        absl::StrAppend(&text_, "  a budget on ", OneLine(parameter.name), " would refuse it",
                        Where(error.location()), ": ", OneLine(error.what()), "\n");
      }
    }
  }

  void List(const char* heading, const std::vector<ir::Expr>& variables, bool say_if_empty) {
    if (variables.empty() && !say_if_empty) return;
    absl::StrAppend(&text_, "    ", heading, variables.empty() ? " nothing\n" : "\n");
    for (const ir::Expr& variable : variables) {
      absl::StrAppend(&text_, "      ", OneLine(Origin(variable)), ": ", OneLine(variable.type()),
                      " (", SizeOf(variable.type()), ")\n");
    }
  }

  std::string Origin(const ir::Expr& variable) const {
    if (const auto found = parameters_.find(variable); found != parameters_.end())
      return found->second;
    const std::string& name = variable.As<ir::Reference>()->name;
    return absl::StrCat(name.empty() ? "value" : name, Where(variable));
  }

  static std::string Where(const Location& location) {
    return location.known() ? " at " + OneLine(location.InProgram().ToString()) : "";
  }
  static std::string Where(const ir::Expr& expr) { return Where(expr.location()); }

  void Groups(const ir::Stage& stage) {
    for (const auto& [pattern, value] : stage.up_to_merge) {
      if (ir::CalledIntrinsic(value) != ir::IntrinsicId::kGroupTotals ||
          ir::MinCountOf(ir::ArgumentOf(value)) < 2) {
        continue;
      }
      absl::StrAppend(&text_,
                      "    each client totals its groups, and leaves out those of fewer than ",
                      Count(ir::MinCountOf(ir::ArgumentOf(value)), "row"), Where(value), "\n");
    }
  }

  void Secrets(const ir::Stage& stage) {
    std::string shares, reveals;
    for (const auto& [pattern, value] : stage.up_to_merge) {
      using enum ir::IntrinsicId;
      const std::optional<ir::IntrinsicId> id = ir::CalledIntrinsic(value);
      if ((!ir::IsJoint(id) && id != kPublish) || id == kJointly) continue;
      const ir::Expr& argument = ir::ArgumentOf(value);
      const bool has_number = id == kShareOf || id == kRevealToClient;
      const ir::Type subject =
          has_number || id == kRevealTo ? argument.type().elements()[0] : argument.type();
      const std::string who = has_number        ? absl::StrCat("client ", ir::ClientOf(argument))
                              : id == kShare    ? "party " + subject.party()
                              : id == kRevealTo ? "party " + value.type().party()
                              : id == kShareAll ? "every client"
                                                : "the server";
      const ir::Type shown =
          subject.is_placed() ? subject.member() : ir::RevealType(subject).member();
      absl::StrAppend(ir::IsSharing(id) ? &shares : &reveals, "      ", OneLine(who), Where(value),
                      ": ", OneLine(shown), " (", SizeOf(shown),
                      id == kPublish ? ", from shapes and public values)\n" : ")\n");
    }
    if (!shares.empty())
      absl::StrAppend(&text_, "    shared as secrets, with their shapes public, by\n", shares);
    if (!reveals.empty()) absl::StrAppend(&text_, "    revealed to\n", reveals);
  }

  // What a client prints reaches the analyst too.
  void Messages(const ir::Stage& stage) {
    std::string lines;
    ir::Visit(ir::MakeBlock(stage.up_to_merge, stage.partial), [&](const ir::Expr& node) {
      const std::optional<ir::IntrinsicId> id = ir::CalledIntrinsic(node);
      if (ir::HasTrait(id, ir::trait::kHasEffect) && !ir::IsJoint(id) &&
          !ir::ArgumentOf(node).As<ir::Literal>()) {
        absl::StrAppend(&lines, "      ", id == ir::IntrinsicId::kPrint ? "print" : "assert",
                        Where(node), "\n");
      }
    });
    if (!lines.empty())
      absl::StrAppend(
          &text_, "    unless a site has a policy, text computed there may leave through\n", lines);
  }

  const ir::Entry& entry_;
  std::string& text_;
  ir::ExprMap<std::string> parameters_;
};

}  // namespace

std::string Explain(const Program& program, const TrafficForecast& forecast) {
  std::string text = absl::StrCat("digest: ", Digest(program), "\n",
                                  ir::Summarize(ir::FindReleases(program.entries())));
  for (const Program::Parameter& parameter : program.parameters()) {
    const auto number = [](const Tensor& x) { return FormatElements(x.spec(), x.data(), ""); };
    absl::StrAppend(&text, "parameter ", OneLine(parameter.name), ": from ", number(parameter.low),
                    " to ", number(parameter.high), "\n");
  }
  const Assets assets = Distinct(program.assets_of_clients());
  if (!assets.empty()) {
    absl::StrAppend(&text, "Once a site has approved it, the site receives ",
                    FormatBytes(TotalBytes(assets)),
                    " of constants, such as a model's frozen weights, unless it has them already.\n"
                    "Each of these assets is checked against its hash:\n");
  }
  for (const std::shared_ptr<Asset>& asset : assets) {
    absl::StrAppend(&text, "  ", asset->sha256(), "  ", FormatBytes(asset->bytes()), "  ",
                    asset->spec(), "\n");
  }
  text += "\nThe rest is for programmers. It has each stage, and the type of all that is sent.\n";
  for (const ir::Entry& entry : program.entries()) {
    EntryReport(entry, text)
        .Write(forecast && program.uses_secrets() ? forecast(program, entry)
                                                  : std::vector<std::string>());
  }
  return text +
         "\nA site also sends how many clients it has in each dataset, and the line at which a"
         "\nsubround failed. Without a policy, it sends their names and the error's text too.\n";
}

}  // namespace tributary
