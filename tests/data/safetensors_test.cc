#include "data/formats/safetensors.h"

#include <string>

#include "nlohmann/json.hpp"
#include "tests/data/fixture.h"

namespace tributary {
namespace {

using Json = nlohmann::ordered_json;

struct Decoded {
  Json header;
  std::string body;
};

Decoded Decode(const NamedTensors& tensors) {
  const std::string file(EncodeSafetensors(tensors).value());
  uint64_t length = 0;
  for (int i = 7; i >= 0; --i) length = length << 8 | static_cast<uint8_t>(file.at(i));
  EXPECT_EQ(length % 8, 0);
  EXPECT_EQ(file.at(8), '{');
  return {Json::parse(file.substr(8, length)), file.substr(8 + length)};
}

TEST(SafetensorsTest, WritesTensorsInOrderWithoutGaps) {
  const Decoded file = Decode({{"z\"", Tensor::Of<float>({1, 2}, {1, -2})},
                               {"flag", Tensor::Scalar(true)},
                               {"none", Tensor::Of<double>({0, 3}, {})},
                               {"byte", Tensor::Of<uint8_t>({2}, {6, 7}).Rows(1, 2)},
                               {"i", Tensor::Scalar<int32_t>(258)},
                               {"l", Tensor::Scalar<int64_t>(-1)}});
  EXPECT_EQ(file.header.dump(), Json::parse(R"({
      "z\"": {"dtype": "F32", "shape": [1, 2], "data_offsets": [0, 8]},
      "flag": {"dtype": "BOOL", "shape": [], "data_offsets": [8, 9]},
      "none": {"dtype": "F64", "shape": [0, 3], "data_offsets": [9, 9]},
      "byte": {"dtype": "U8", "shape": [1], "data_offsets": [9, 10]},
      "i": {"dtype": "I32", "shape": [], "data_offsets": [10, 14]},
      "l": {"dtype": "I64", "shape": [], "data_offsets": [14, 22]}})")
                                    .dump());
  EXPECT_EQ(file.body, std::string("\0\0\x80\x3F\0\0\0\xC0\1\7\2\1\0\0", 14) + std::string(8, -1));
  EXPECT_EQ(Decode({}).header.dump(), "{}");
}

TEST(SafetensorsTest, KeepsStringsInMetadata) {
  const Decoded file = Decode({{"words", Tensor::Of<std::string>({2}, {"a", "b\n"})}});
  EXPECT_EQ(file.header.at("__metadata__").at("words").get<std::string>(),
            R"({"shape":[2],"values":["a","b\n"]})");
  EXPECT_EQ(file.body, "");
}

TEST(SafetensorsTest, SharesMemoryAndKeepsItAlive) {
  Tensor tensor = Tensor::Of<uint8_t>({4096}, std::vector<uint8_t>(4096, 9));
  absl::Cord file = EncodeSafetensors({{"t", tensor}}).value();
  EXPECT_EQ(file.Subcord(file.size() - 4096, 4096).TryFlat().value().data(), tensor.data());
  EXPECT_FALSE(tensor.IsUnique());
  file.Clear();
  EXPECT_TRUE(tensor.IsUnique());
}

TEST(SafetensorsTest, RefusesWhatTheFormatCannotHold) {
  const auto refusal = [](const NamedTensors& tensors) {
    return RefusalOf(EncodeSafetensors(tensors).status());
  };
  EXPECT_THAT(refusal({{"a", 1}, {"a", 2}}), Mentions("two tensors", "'a'"));
  EXPECT_THAT(refusal({{"__metadata__", 1}}), Mentions("__metadata__"));
  EXPECT_THAT(refusal({{"\xFF", 1}}), Mentions("named"));
  EXPECT_THAT(refusal({{"s", Tensor::Scalar<std::string>("\xFF")}}), Mentions("UTF-8"));
}

}  // namespace
}  // namespace tributary
