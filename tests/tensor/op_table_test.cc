#include "tensor/ops/op_table.h"

#include <algorithm>
#include <map>

#include "gtest/gtest.h"

namespace tributary {
namespace {

TEST(OpTableTest, EveryParameterHasATypeThatAdmitsItsDefault) {
  for (const auto& [name, op] : OpTable::Get().ops()) {
    ASSERT_EQ(op.types.size(), op.signature.parameters.size()) << name;
    for (size_t i = 0; i < op.types.size(); ++i) {
      if (op.signature.parameters[i].default_text != "None") continue;
      EXPECT_TRUE(op.types[i].optional || op.types[i].kind == ArgumentKind::kKey) << name;
    }
  }
}

TEST(OpTableTest, FindsOtherSpellings) {
  const OpTable& table = OpTable::Get();
  EXPECT_EQ(table.Find("cat"), &table.ops().at("concat"));
  EXPECT_EQ(table.Find("no_such_op"), nullptr);
  EXPECT_EQ(OpTable::OtherSpellings("axis").front(), "dim");
  EXPECT_TRUE(OpTable::OtherSpellings("weight").empty());
}

// The analyses read attributes by position, and trust these traits to say which there are.
TEST(OpTableTest, TraitsFitTheAttributesAndKernelsOfTheirOps) {
  const std::map<RowRule, ArgumentKind> first_attributes = {
      {RowRule::kDim, ArgumentKind::kInt},       {RowRule::kConcat, ArgumentKind::kInt},
      {RowRule::kAlongAxis, ArgumentKind::kInt}, {RowRule::kTake, ArgumentKind::kInt},
      {RowRule::kPermute, ArgumentKind::kInts},  {RowRule::kReduce, ArgumentKind::kInts},
      {RowRule::kMatmul, ArgumentKind::kBool},   {RowRule::kScatter, ArgumentKind::kInt}};
  for (const auto& [name, op] : OpTable::Get().ops()) {
    if (!op.primitive) continue;
    const OpTraits& traits = op.primitive->traits;
    const auto attribute = std::ranges::find_if(
        op.types, [](const ArgumentType& type) { return type.kind >= ArgumentKind::kBool; });
    const ArgumentKind first = attribute == op.types.end() ? ArgumentKind::kNone : attribute->kind;
    if (first_attributes.contains(traits.rows)) {
      EXPECT_EQ(first, first_attributes.at(traits.rows)) << name;
    }
    EXPECT_TRUE(op.primitive->indices_read == nullptr || first == ArgumentKind::kInt) << name;
    EXPECT_TRUE(traits.linearity == Linearity::kNonlinear || op.primitive->span) << name;
    EXPECT_TRUE(traits.rows == RowRule::kMixes || !op.primitive->span) << name;
  }
}

TEST(SignatureTest, PrintsWhatItParsed) {
  for (const char* text :
       {"f()", "f(x, /)", "a.b(x, /, y=1, *, z=None)", "f(*rest, end='', **more)"}) {
    EXPECT_EQ(Signature::Parse(text).ToString(), text);
  }
  const Signature::Parameter axis = Signature::Parse("sum(x, axis: Ints = None)").parameters.at(1);
  EXPECT_EQ(axis.name, "axis");
  EXPECT_EQ(axis.annotation, "Ints");
  EXPECT_EQ(axis.default_text, "None");
}

}  // namespace
}  // namespace tributary
