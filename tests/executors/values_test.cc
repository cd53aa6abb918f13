#include "base/error.h"
#include "executors/json.h"
#include "gtest/gtest.h"
#include "tests/compiler/type_text.h"
#include "transport/payload.h"

namespace tributary {
namespace {

using ir::T;
using testing::HasSubstr;

constexpr std::pair<const char*, const char*> kSamples[] = {
    {"float32[?,2]", R"([[0.1, -0.0], ["NaN", "-Infinity"]])"},
    {"float64", "1e-300"},
    {"int64[2]", "[-9223372036854775808, 9223372036854775807]"},
    {"<a=bool[?],b=<uint8,string[?]>>", R"({"a": [true, false], "b": [255, ["", "é\"\n"]]})"},
    {"<x=int32[?,3]>*", R"([{"x": []}, {"x": [[1, 2, 3]]}])"}};

TEST(Values, SurviveJsonAndTheWire) {
  for (const auto& [text, json] : kSamples) {
    const ir::Type placed = ir::Type::Placed(T(text), ir::Placement::kServer);
    absl::Cord payload;
    AppendValue(FromJson(json, placed).value()[0].value, T(text), payload);
    PayloadReader reader(payload);
    EXPECT_EQ(ToJson({placed, {PlacedValue{reader.Read(T(text))}}}), json);
    EXPECT_NO_THROW(reader.ExpectEnd());
    for (size_t size = 0; size < payload.size(); ++size) {
      EXPECT_THROW(PayloadReader(payload.Subcord(0, size)).Read(T(text)), Error) << text;
    }
  }
}

TEST(Values, APayloadCannotClaimWhatItDoesNotHold) {
  const auto sized = [](int64_t size) {
    return absl::Cord(std::string(reinterpret_cast<const char*>(&size), sizeof size));
  };
  for (const char* const type : {"float32[?]", "string", "int32*", "<>*"}) {
    EXPECT_THROW(PayloadReader(sized(int64_t{1} << 39)).Read(T(type)), Error) << type;
    EXPECT_THROW(PayloadReader(sized(-1)).Read(T(type)), Error) << type;
  }
  EXPECT_THROW(PayloadReader(absl::Cord("\2")).Read(T("bool")), Error);
  EXPECT_THROW(PayloadReader(absl::Cord("x")).ExpectEnd(), Error);
}

TEST(Values, WrongJsonIsRefusedWithItsPlace) {
  const auto fault = [](const char* type, const std::string& json) {
    return std::string(FromJson(json, T(type)).status().message());
  };
  EXPECT_THAT(fault("{<a=int32[?,?]>}@CLIENTS", R"([{"a": []}, {"a": [[1], [2, 3]]}])"),
              HasSubstr("at [1].a[1],"));
  EXPECT_THAT(fault("<a=int32>", R"({"b": 1})"), HasSubstr("the keys a"));
  EXPECT_THAT(fault("float32", "1e39"), HasSubstr("within its range"));
  EXPECT_THAT(fault("int32", "true"), HasSubstr("an integer"));
  EXPECT_THAT(fault("int32[?]", std::string(100'000, '[') + std::string(100'000, ']')),
              HasSubstr("an integer"));
}

TEST(Values, AVeryLongListIsFreedWithoutRecursion) {
  List list;
  for (int i = 0; i < 1'000'000; ++i) list = list.Pushed({});
  const List tail = list.rest();
  list = {};
  EXPECT_EQ(tail.size(), 999'999);
}

}  // namespace
}  // namespace tributary
