#include "tensor/storage/format.h"

#include <string>
#include <utility>

#include "tensor/core_functions.h"
#include "tests/tensor/arrays.h"
#include "tests/tensor/calling.h"

namespace tributary {
namespace {

std::string Formatted(const Tensor& x, const std::string& spec = "") {
  return *Format(x, spec).data<std::string>();
}

TEST(FormatTest, FloatsHavePythonsRepr) {
  const std::pair<double, const char*> cases[] = {{0.0, "0.0"},
                                                  {-0.0, "-0.0"},
                                                  {100, "100.0"},
                                                  {0.1, "0.1"},
                                                  {1e-4, "0.0001"},
                                                  {9.5e-5, "9.5e-05"},
                                                  {1e15, "1000000000000000.0"},
                                                  {1e16, "1e+16"},
                                                  {-1.5e30, "-1.5e+30"},
                                                  {134217730, "134217730.0"},
                                                  {kInf, "inf"},
                                                  {-kInf, "-inf"},
                                                  {-kNan, "nan"}};
  for (const auto& [value, text] : cases) {
    EXPECT_EQ(FloatRepr(value), text);
    EXPECT_EQ(FloatRepr(static_cast<float>(value)), text);
  }
  EXPECT_EQ(FloatRepr(5e-324), "5e-324");
  EXPECT_EQ(FloatRepr(0.1 + 0.2), "0.30000000000000004");
}

// The expected texts are CPython's.
TEST(FormatTest, ScalarsFollowPythonsFormat) {
  const struct {
    Tensor value;
    const char* spec;
    const char* text;
  } cases[] = {{42, "5", "   42"},
               {-42, "05d", "-0042"},
               {42, "*^+8", "**+42***"},
               {42, "<05", "42000"},
               {-42, "=6", "-   42"},
               {42, " ", " 42"},
               {kInt64Min, ",", "-9,223,372,036,854,775,808"},
               {123456, "_", "123_456"},
               {-255, "x", "-ff"},
               {0x1234abcd, "_x", "1234_abcd"},
               {3, ".1f", "3.0"},
               {Array(kU8, {}, {65}), "", "65"},
               {Tensor::Bool(true), "", "True"},
               {Tensor::Bool(true), "3", "  1"},
               {2.5, ".0f", "2"},
               {-0.001, ".2f", "-0.00"},
               {1234567.891, ",.2f", "1,234,567.89"},
               {1234.5, ",", "1,234.5"},
               {0.256, "7.1%", "  25.6%"},
               {12345.678, ".2e", "1.23e+04"},
               {12345.678, "E", "1.234568E+04"},
               {1e-5, "g", "1e-05"},
               {100.0, ".3g", "100"},
               {-kInf, "8.2f", "    -inf"},
               {-kNan, "+f", "+nan"},
               {Array(kF32, {}, {0.1}), "", "0.1"},
               {Text("é"), "3", "é  "},
               {123.0, ".3", "1.23e+02"},
               {12.0, ".3", "12.0"},
               {100.0, ".2", "1e+02"},
               {0.00001, ".3", "1e-05"},
               {1234, "08,", "0,001,234"},
               {255, "#06X", "0X00FF"},
               {5, "b", "101"},
               {Text("éab"), ".2", "éa"},
               {Text("ab"), "->4s", "--ab"}};
  for (const auto& c : cases) EXPECT_EQ(Formatted(c.value, c.spec), c.text) << c.spec;
}

TEST(FormatTest, RefusesFormatsThatDoNotApply) {
  const std::pair<Tensor, const char*> cases[] = {
      {1.5, "d"},       {1.5, "x"},       {1.5, ".f"},       {1, "s"},
      {1, ".2d"},       {1, ",x"},        {1, "dd"},         {1, "99999999999999999999"},
      {Text("a"), "f"}, {Text("a"), "+"}, {Text("a"), "=5"}, {Vector(kF32, {}), "d"}};
  for (const auto& c : cases) EXPECT_ERROR("format", Format(c.first, c.second)) << c.second;
}

TEST(FormatTest, ArraysAreNestedLists) {
  EXPECT_EQ(Formatted(Counting(kI32, {2, 2})), "[[0, 1], [2, 3]]");
  EXPECT_EQ(Formatted(Vector(kF32, {0.5, kNan}), ".2f"), "[0.50, nan]");
  EXPECT_EQ(Formatted(Vector(DType::kBool, {1, 0})), "[True, False]");
  EXPECT_EQ(Formatted(Counting(kF32, {2, 0})), "[[], []]");
  EXPECT_EQ(Formatted(Tensor::Of<std::string>({2}, {"a", ""})), "['a', '']");
}

TEST(FormatTest, JoinsOnlyStrings) {
  EXPECT_EQ(Formatted(JoinText({Text("loss "), Format(0.5), Text("")})), "loss 0.5");
  EXPECT_EQ(Formatted(JoinText({})), "");
  EXPECT_ERROR("type", JoinText({Text("a"), 1}));
}

}  // namespace
}  // namespace tributary
