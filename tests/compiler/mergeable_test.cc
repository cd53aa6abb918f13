#include "base/error.h"
#include "compiler/compile.h"
#include "compiler/mergeable/form.h"
#include "compiler/mergeable/split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/compiler/type_text.h"

namespace tributary::ir {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

// The checks on types need no real body.
Expr OfType(std::string_view text) {
  const Type type = T(text);
  return MakeLambda(
      type.parameter() ? std::optional(MakePattern("", *type.parameter())) : std::nullopt,
      MakePattern("", type.result()));
}

std::string Fault(const Expr& up_to_merge, const Expr& merge, const Expr& after_merge) {
  return std::string(Catch(kRefused, [&] { return MergeableForm(up_to_merge, merge, after_merge); })
                         .status()
                         .message());
}

std::string Fault(const char* up_to_merge, const char* merge, const char* after_merge) {
  return Fault(OfType(up_to_merge), OfType(merge), OfType(after_merge));
}

constexpr const char* kUp = "({int32}@CLIENTS -> int32@SERVER)";
constexpr const char* kMerge = "(<a=int32,b=int32> -> int32)";
constexpr const char* kAfter = "(<{int32}@CLIENTS,int32@SERVER> -> bool)";

TEST(MergeableForm, AcceptsPartsThatFit) {
  EXPECT_EQ(Fault(kUp, kMerge, kAfter), "");
  EXPECT_EQ(Fault("( -> int32[1]@SERVER)", "(<int32[?],int32[?]> -> int32[?])",
                  "(int32[?]@SERVER -> bool)"),
            "");
}

TEST(MergeableForm, UpToMergeReturnsOneServerValue) {
  for (const char* const result : {"int32", "{int32}@CLIENTS", "int32@CLIENTS", "<int32@SERVER>"}) {
    EXPECT_THAT(Fault(absl::StrCat("( -> ", result, ")").c_str(), kMerge, kAfter),
                AllOf(HasSubstr("error[up-to-merge-type]"), HasSubstr(result)));
  }
}

TEST(MergeableForm, MergeAcceptsTwoPartials) {
  EXPECT_THAT(Fault(kUp, "(<int32,float32> -> int32)", kAfter),
              AllOf(HasSubstr("error[merge-type]"), HasSubstr("<int32,float32>"),
                    HasSubstr("<int32,int32>"), HasSubstr("[1]")));
  EXPECT_THAT(Fault(kUp, "(int32 -> int32)", kAfter), HasSubstr("error[merge-type]"));
  EXPECT_THAT(Fault(kUp, "( -> int32)", kAfter), HasSubstr("error[merge-type]"));
}

TEST(MergeableForm, MergeAcceptsItsOwnResultOnEitherSide) {
  for (const char* const merge :
       {"(<int32[1],int32[?]> -> int32[?])", "(<int32[?],int32[1]> -> int32[?])"}) {
    EXPECT_THAT(Fault("( -> int32[1]@SERVER)", merge, kAfter),
                AllOf(HasSubstr("error[merge-type]"), HasSubstr("its own result")));
  }
}

TEST(MergeableForm, ALonePartialIsAResultOfMerge) {
  EXPECT_THAT(Fault("( -> int32[1]@SERVER)", "(<int32[?],int32[?]> -> int32[2])", kAfter),
              AllOf(HasSubstr("error[merge-type]"), HasSubstr("int32[1]"), HasSubstr("int32[2]")));
}

TEST(MergeableForm, AfterMergeAcceptsTheArgumentAndTheMergedValue) {
  for (const char* const after : {"(int32@SERVER -> bool)", "(<{int32}@CLIENTS,int32> -> bool)",
                                  "( -> bool)", "(<int32@CLIENTS,int32@SERVER> -> bool)"}) {
    EXPECT_THAT(Fault(kUp, kMerge, after), AllOf(HasSubstr("error[after-merge-type]"),
                                                 HasSubstr("<{int32}@CLIENTS,int32@SERVER>")));
  }
  EXPECT_THAT(Fault("( -> int32@SERVER)", kMerge, kAfter), HasSubstr("error[after-merge-type]"));
}

TEST(MergeableForm, EveryAggregationInAfterMergeIsListedWithItsLine) {
  const auto at = [](int line) {
    return Location{std::make_shared<SourceLine>("p.py", line, "text"), 1};
  };
  const Expr parameter = MakePattern("", T("<{int32}@CLIENTS,int32@SERVER>"));
  const Expr equal = MakeIntrinsicCall(IntrinsicId::kBroadcast, Select(parameter, 1));
  const Expr nested = MakeLambda({}, MakeIntrinsicCall(IntrinsicId::kMax, equal, at(9)));
  const Expr body = MakeStruct(
      {MakeIntrinsicCall(IntrinsicId::kSum, Select(parameter, 0), at(4)), MakeCall(nested, {})});
  EXPECT_THAT(
      Fault(OfType(kUp), OfType(kMerge), MakeLambda(parameter, body)),
      AllOf(HasSubstr("error[after-merge-structure]"), HasSubstr("p.py:4:"), HasSubstr("p.py:9:"),
            HasSubstr("federated_sum: ({int32}@CLIENTS -> int32@SERVER)"),
            HasSubstr("federated_max: (int32@CLIENTS -> int32@SERVER)")));
  EXPECT_EQ(Fault(OfType(kUp), OfType(kMerge), MakeLambda(parameter, equal)), "");
}

Entry SplitMain(const std::string& body) {
  const absl::StatusOr<Program> program = Compile(std::string(R"(import tributary as tb
from tributary import federated_broadcast as send, federated_map as each, federated_sum as total
@tb.computation
def main(x: tb.Clients[tb.float32[5]], s: tb.Server[tb.float32[5]], other: tb.Server[tb.int32]):
)") + body,
                                                  "split.py");
  EXPECT_TRUE(program.ok()) << program.status();
  return program.value().entries()[0];
}

TEST(Split, IndependentAggregationsShareAStage) {
  const Entry entry = SplitMain("  return total(x), tb.federated_max(x), tb.federated_mean(x)");
  ASSERT_THAT(entry.stages(), SizeIs(1));
  EXPECT_THAT(entry.stages()[0].partial.type().member().elements(), SizeIs(3));
  EXPECT_THAT(entry.traffic(0).sent, IsEmpty());
}

TEST(Split, AnAggregationThatNeedsAnotherStartsAStageAndKeepsClientValues) {
  const Entry entry =
      SplitMain("  y = each(tb.exp, x)\n  return total(each(tb.add, y, send(total(y))))");
  ASSERT_THAT(entry.stages(), SizeIs(2));
  EXPECT_THAT(entry.traffic(0).kept, SizeIs(1));
  EXPECT_EQ(entry.traffic(1).held, entry.traffic(0).kept);
  EXPECT_THAT(entry.traffic(1).released, IsEmpty());
}

TEST(Split, AValuePackedInATupleAndNeverUsedIsNoDependency) {
  EXPECT_THAT(SplitMain("  pair = (send(total(x)), x)\n  return total(pair[1])").stages(),
              SizeIs(1));
}

TEST(Split, OnlyTheServerValuesThatClientsUseAreSent) {
  const Entry entry = SplitMain("  return total(each(tb.add, x, send(s))), send(other)");
  ASSERT_THAT(entry.traffic(0).sent, SizeIs(1));
  EXPECT_EQ(entry.traffic(0).sent[0].type(), T("float32[5]@CLIENTS"));
}

TEST(Split, ServerCodeAloneNeedsNoStage) {
  EXPECT_THAT(SplitMain("  return each(tb.exp, s)").stages(), IsEmpty());
}

TEST(Entry, RefusesStagesThatTheSplitterWouldNotMake) {
  const Entry good = SplitMain("  return total(each(tb.exp, x))");
  const auto fault = [&](const auto& damage) {
    Entry::Parts parts{good.name(), good.parameters(), good.stages(), good.finish(), good.result()};
    damage(parts, parts.stages[0]);
    return std::string(Catch(kRefused, [&] { return Entry(parts); }).status().message());
  };
  EXPECT_EQ(fault([](Entry::Parts&, Stage&) {}), "");
  EXPECT_THAT(fault([](Entry::Parts& parts, Stage& stage) {
                const Expr sum = MakeIntrinsicCall(IntrinsicId::kSum, parts.parameters[0].pattern);
                stage.after_merge.push_back({MakePattern("", sum.type()), sum});
              }),
              HasSubstr("error[stage]"));
  EXPECT_THAT(fault([](Entry::Parts&, Stage& stage) { stage.prepare.swap(stage.up_to_merge); }),
              HasSubstr("error[after-merge-structure]"));
  EXPECT_THAT(fault([](Entry::Parts& parts, Stage& stage) { parts.result = stage.partial; }),
              HasSubstr("used outside"));
  EXPECT_THAT(
      fault([](Entry::Parts& parts, Stage& stage) { stage.partial = parts.parameters[0].pattern; }),
      HasSubstr("error[up-to-merge-type]"));
  EXPECT_THAT(fault([](Entry::Parts&, Stage& stage) { stage.merge = OfType(kMerge); }),
              HasSubstr("error[merge-type]"));
  EXPECT_THAT(fault([](Entry::Parts&, Stage& stage) {
                stage.merged = MakeReference("", T("bool@SERVER"));
              }),
              HasSubstr("error[after-merge-type]"));
}

}  // namespace
}  // namespace tributary::ir
