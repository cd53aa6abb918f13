#include "absl/strings/str_replace.h"
#include "base/random.h"
#include "compiler/compile.h"
#include "compiler/encoding.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "proto/program.pb.h"

namespace tributary {
namespace {

using testing::HasSubstr;

constexpr const char* kSource = R"(import tributary as tb
RATE = tb.param("rate", 0.1, range=(0, 1))

def fit(w, rows):
    for batch in tb.batches(rows, 2, shuffle=True):
        if tb.sum(batch) > 0:
            w = w - RATE * tb.grad(lambda v: tb.sum(batch @ v) ** 2)(w)
    print(f"{len(rows):3d} rows", [True])
    return w

@tb.computation
def main(w: tb.Server[tb.float32[3]], x: tb.Clients[tb.float32[None, 3]]):
    fitted = tb.federated_map(fit, tb.federated_broadcast(w), x)
    return fitted, tb.federated_mean(fitted)
)";

std::string DigestOf(const std::string& source, const Settings& settings = {}) {
  return Digest(Compile(source, "p.py", {settings}).value());
}

std::string ErrorOf(const std::string& source) {
  return std::string(Compile(source, "p.py").status().message());
}

std::string Repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TEST(Source, AnErrorSaysWhereWhatAndHowItGotThere) {
  EXPECT_EQ(ErrorOf("import tributary as tb\ndef f(x):\n    return tb.summ(x)\nf(1)\n"),
            "p.py:3:12: error[attribute]: tributary has no attribute 'summ'; did you mean 'sum'?\n"
            "    return tb.summ(x)\n"
            "           ^\n"
            "note: called from p.py:4:1");
}

TEST(Source, EachKindOfMistakeHasItsPlaceAndCode) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"x = (1,\n", "p.py:1:5: error[syntax]"},
      {"x = 'a\n", "p.py:1:5: error[syntax]"},
      {"if 1:\n    x = 1\n  y = 2\n", "p.py:3:3: error[syntax]"},
      {"x = “a”\n", "p.py:1:5: error[syntax]"},
      {"x = 1 +\n", "p.py:1:8: error[syntax]"},
      {"break\n", "p.py:1:1: error[syntax]"},
      {"x = '\xff'\n", "p.py:1 is not UTF-8"},
      {"try:\n    pass\n", "p.py:1:1: error[unsupported]"},
      {"x = 99999999999999999999\n", "p.py:1:5: error[limit]"},
      {"x = 1 // 0\n", "p.py:1:7: error[arithmetic]"},
      {"x = {'a': 1}['b']\n", "p.py:1:5: error[key]"},
      {"a, b = 1, 2, 3\n", "p.py:1:1: error[type]"},
      {"assert 1 > 2, 'no'\n", "p.py:1:1: error[assert]: no"},
      {"import numpy\n", "p.py:1:8: error[import]"}};
  for (const auto& [source, start] : mistakes)
    EXPECT_THAT(ErrorOf(source), HasSubstr(start)) << source;
}

TEST(Source, WhatWouldExhaustTheStackOrNeverEndIsRefused) {
  for (const std::string& source :
       {"x = " + Repeated("(", 100'000) + Repeated(")", 100'000),
        "x = 1" + Repeated(" + 1", 100'000), "x = " + Repeated("-", 100'000) + "1",
        std::string("def f(): return f()\nf()"), std::string("x = [0] * 10**12"),
        std::string("import tributary as tb\ntb.ones((10**5, 10**5))"),
        std::string("x = []\nx.append(x)\nprint(x)"),
        std::string("x = 0\nfor _ in range(99): x = (x, x)\nx == x")}) {
    EXPECT_THAT(ErrorOf(source), HasSubstr("error[limit]")) << source.substr(0, 40);
  }
}

TEST(Source, HowAFileWasSavedAndWhatItNamesDoNotChangeTheDigest) {
  const std::string clean = DigestOf(kSource);
  EXPECT_EQ(
      DigestOf("\xEF\xBB\xBF" + absl::StrReplaceAll(kSource, {{"\n", "\r\n"}, {"    ", "\t"}})),
      clean);
  EXPECT_EQ(DigestOf("# A comment.\n" + absl::StrReplaceAll(kSource, {{"fitted", "trained"}})),
            clean);
  EXPECT_EQ(DigestOf(kSource, {{"rate", "0.5"}}), clean);
  EXPECT_NE(DigestOf(absl::StrReplaceAll(kSource, {{"(0, 1)", "(0, 2)"}})), clean);
  EXPECT_NE(DigestOf(absl::StrReplaceAll(kSource, {{"> 0", "> 1"}})), clean);
}

class Stored : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(proto.ParseFromString(bytes)); }

  std::string Fault() const {
    return std::string(DecodeProgram(proto.SerializeAsString()).status().message());
  }

  v1::Node& First(v1::Node::KindCase kind) {
    return *std::ranges::find(*proto.mutable_nodes(), kind, &v1::Node::kind_case);
  }

  const std::string bytes = EncodeProgram(Compile(kSource, "p.py").value());
  v1::Program proto;
};

TEST_F(Stored, ARoundTripChangesNothing) {
  const absl::StatusOr<Program> decoded = DecodeProgram(bytes);
  ASSERT_TRUE(decoded.ok()) << decoded.status();
  EXPECT_EQ(EncodeProgram(*decoded), bytes);
  EXPECT_EQ(Digest(*decoded), DigestOf(kSource));
}

TEST_F(Stored, ANewerVersionIsRefusedAsSuch) {
  proto.set_format_version(kProgramFormatVersion + 1);
  EXPECT_THAT(Fault(), HasSubstr("newer"));
}

TEST_F(Stored, AnIntrinsicIsNotAValue) {
  for (v1::Node& node : *proto.mutable_nodes()) {
    if (node.has_call() && proto.nodes(static_cast<int>(node.call().function())).has_intrinsic())
      node.mutable_call()->set_argument(node.call().function());
  }
  EXPECT_THAT(Fault(), HasSubstr("can only be called"));
}

TEST_F(Stored, ACycleIsRefused) {
  First(v1::Node::kOp).mutable_op()->set_operands(0, proto.nodes_size() - 1);
  EXPECT_THAT(Fault(), HasSubstr("earlier entry"));
}

TEST_F(Stored, AStatedTypeIsNotBelieved) {
  First(v1::Node::kOp).set_type(First(v1::Node::kLambdaNode).type());
  EXPECT_THAT(Fault(), HasSubstr("but says"));
}

TEST_F(Stored, AShortLiteralIsRefused) {
  First(v1::Node::kLiteral).mutable_literal()->mutable_content()->pop_back();
  EXPECT_THAT(Fault(), HasSubstr("does not have the elements"));
}

TEST_F(Stored, AnUnknownOpIsRefused) {
  First(v1::Node::kOp).mutable_op()->set_name("system");
  EXPECT_THAT(Fault(), HasSubstr("unknown op system"));
}

TEST_F(Stored, AFileCutShortIsRefusedWhereverItIsCut) {
  for (size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FALSE(DecodeProgram(bytes.substr(0, size)).ok()) << size;
}

TEST_F(Stored, ADamagedByteIsRefusedOrLeavesAProgramThatVerifiesAgain) {
  RandomStream stream(1);
  int refused = 0;
  for (int i = 0; i < 1500; ++i) {
    std::string damaged = bytes;
    damaged[stream.Below(damaged.size())] = static_cast<char>(stream.Below(64));
    const absl::StatusOr<Program> program = DecodeProgram(damaged);
    refused += !program.ok();
    EXPECT_TRUE(program.ok() ? DecodeProgram(EncodeProgram(*program)).ok()
                             : absl::IsInvalidArgument(program.status()));
  }
  EXPECT_GT(refused, 500);
}

}  // namespace
}  // namespace tributary
