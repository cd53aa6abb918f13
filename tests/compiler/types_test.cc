#include "base/error.h"
#include "compiler/ir/assignability.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/compiler/type_text.h"

namespace tributary::ir {
namespace {

struct Row {
  const char* target;
  const char* source;
  bool is_assignable;
};

// TensorFlow Federated's rules.
constexpr Row kRows[] = {
    {"int32", "int32", true},
    {"int32", "bool", false},
    {"int32", "int32[10]", false},
    {"int32[?]", "int32[10]", true},
    {"int32[10]", "int32[?]", false},
    {"<int32,float64>", "<int32,float64>", true},
    {"<int32,float64>", "<int32,int32>", false},
    {"<a=int32,b=float64>", "<a=int32,b=int32>", false},
    {"<a=int32,b=float64>", "<a=int32,c=float64>", false},
    {"<int32,float64>", "<a=int32,b=float64>", false},
    {"<a=int32,b=float64>", "<int32,float64>", true},
    {"int32*", "int32*", true},
    {"int32*", "float64*", false},
    {"(int32 -> float64)", "(float64 -> float64)", false},
    {"(int32 -> float64)", "(int32 -> int32)", false},
    {"{int32}@CLIENTS", "{float64}@CLIENTS", false},
    {"{int32}@CLIENTS", "int32@SERVER", false},
    {"int32@CLIENTS", "{int32}@CLIENTS", false},
    {"int64", "int32", false},
    {"int32[?]", "int32", false},
    {"int32[?,3]", "int32[2,3]", true},
    {"int32[?,3]", "int32[2,?]", false},
    {"<a=int32,b=bool>", "<a=int32,bool>", true},
    {"<a=int32,b=int32>", "<b=int32,a=int32>", false},
    {"<int32>", "<int32,int32>", false},
    {"<int32>", "int32", false},
    {"<a=int32[?]>*", "<int32[5]>*", true},
    {"(int32[5] -> bool)", "(int32[?] -> bool)", true},
    {"(int32[?] -> bool)", "(int32[5] -> bool)", false},
    {"( -> int32[?])", "( -> int32[5])", true},
    {"( -> bool)", "(<> -> bool)", false},
    {"(<int32> -> bool)", "(<a=int32> -> bool)", true},
    {"(<a=int32> -> bool)", "(<int32> -> bool)", false},
    {"{int32}@CLIENTS", "int32@CLIENTS", true},
    {"int32@SERVER", "int32", false},
    {"{int32[?]}@CLIENTS", "{int32[5]}@CLIENTS", true},
    {"<int32>@SERVER", "<int32@SERVER>", false},
};

TEST(Types, AssignabilityFollowsTheTable) {
  for (const Row& row : kRows) {
    EXPECT_EQ(IsAssignable(T(row.target), T(row.source)), row.is_assignable)
        << row.target << " <- " << row.source;
  }
}

TEST(Types, PrintAsTheyAreWritten) {
  for (const Row& row : kRows) {
    EXPECT_EQ(T(row.target).ToString(), row.target);
    EXPECT_EQ(T(row.source).ToString(), row.source);
  }
  EXPECT_EQ(Type::Placed(T("int32"), Placement::kParty, "bank").ToString(), "int32@PARTY(bank)");
  EXPECT_EQ(Type::Tensor({DType::kFloat32, {kUnknown, kUnknown, 3}, false, 1}).ToString(),
            "ragged(float32[?,3])");
  EXPECT_EQ(Type::Tensor({.dtype = DType::kFloat64, .secret = true}).ToString(), "secret(float64)");
}

TEST(Types, AMismatchShowsBothTypesAndWhereTheyPart) {
  const absl::Status status = Catch(kRefused, [] {
    CheckAssignable(T("<a=int32,b=<bool,float32[2]>>"), T("<a=int32,b=<bool,float32[?]>>"), "type",
                    "no");
  });
  EXPECT_THAT(status.message(),
              testing::AllOf(testing::HasSubstr("<a=int32,b=<bool,float32[2]>>"),
                             testing::HasSubstr("<a=int32,b=<bool,float32[?]>>"),
                             testing::HasSubstr(".b[1], where float32[?] is not float32[2]")));
}

TEST(Types, SomeCannotExist) {
  for (const char* const text :
       {"int32**", "<int32@SERVER>*", "(int32 -> int32)*", "<int32@SERVER>@SERVER",
        "{( -> int32)}@CLIENTS", "<a=int32,a=int32>"}) {
    EXPECT_THROW(T(text), Error) << text;
  }
}

TEST(Types, ReuseCannotHideASizeOrADepth) {
  const auto nest = [](size_t copies) {
    Type type = T("bool");
    for (int i = 0; i < 100; ++i) type = Type::Struct(std::vector(copies, type));
  };
  EXPECT_THROW(nest(1), Error);
  EXPECT_THROW(nest(4), Error);
}

TEST(Types, JoinWidensDimensionsAndNothingElse) {
  EXPECT_EQ(Join(T("<int32[2,3],bool*>"), T("<a=int32[4,3],b=bool*>")),
            T("<a=int32[?,3],b=bool*>"));
  EXPECT_EQ(Join(T("int32"), T("int64")), std::nullopt);
  EXPECT_EQ(Join(T("int32[1]"), T("int32")), std::nullopt);
  EXPECT_EQ(Join(T("<a=int32>"), T("<b=int32>")), std::nullopt);
}

}  // namespace
}  // namespace tributary::ir
