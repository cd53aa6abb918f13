#include <string>
#include <vector>

#include "tests/data/fixture.h"

namespace tributary {
namespace {

using ::testing::ElementsAre;
using enum DType;

std::string Idx(char type, const std::vector<uint32_t>& dims, const std::vector<uint8_t>& body) {
  std::string bytes = {0, 0, type, static_cast<char>(dims.size())};
  for (const uint32_t dim : dims) {
    for (const int shift : {24, 16, 8, 0}) bytes.push_back(static_cast<char>(dim >> shift));
  }
  bytes.append(body.begin(), body.end());
  return bytes;
}

class IdxTest : public DataTest {
 protected:
  absl::StatusOr<Dataset> Read(const std::string& bytes, DType dtype, const Dims& row = {}) {
    Write("x-ubyte", bytes);
    return TryLoad("fields = { x = 'x-ubyte' }", {FieldOf("x", dtype, row)});
  }
  std::string Problem(const std::string& bytes, DType dtype, const Dims& row = {}) {
    return RefusalOf(Read(bytes, dtype, row).status());
  }
};

TEST_F(IdxTest, FieldsNameFilesOfOneClient) {
  Write("images.gz", Gzip(Idx(8, {3, 1, 2}, {0, 1, 2, 3, 4, 255})));
  const std::string labels = Write("labels", Idx(8, {3}, {7, 10, 7}));
  const std::string keys = "fields = { image = 'images.gz', label = '" + labels + "' }\n";
  const Field image = FieldOf("image", kFloat32, {1, 2});
  const Dataset dataset = Load(keys, {image, FieldOf("label", kInt64)});
  EXPECT_THAT(dataset.clients(), ElementsAre("0"));
  EXPECT_THAT(Values<float>(dataset), ElementsAre(0, 1, 2, 3, 4, 255));
  EXPECT_THAT(Values<int64_t>(dataset, 0, 1), ElementsAre(7, 10, 7));

  const Dataset by_label = Load(keys + "partition = 'column:label'", {image});
  EXPECT_THAT(by_label.clients(), ElementsAre("7", "10"));
  EXPECT_THAT(Values<float>(by_label), ElementsAre(0, 1, 4, 255));

  EXPECT_THAT(Refusal(keys, {FieldOf("lable", kInt64)}), Mentions("did you mean 'label'?"));
  Write("labels", Idx(8, {2}, {7, 10}));
  EXPECT_THAT(Refusal(keys, {image, FieldOf("label", kInt64)}), Mentions("3 rows", "has 2"));
}

TEST_F(IdxTest, ReadsEveryStoredType) {
  const auto read = [&](char type, const std::vector<uint8_t>& body) {
    return Values<double>(Read(Idx(type, {1}, body), kFloat64).value()).at(0);
  };
  EXPECT_EQ(read(0x08, {0xFE}), 254);
  EXPECT_EQ(read(0x09, {0xFE}), -2);
  EXPECT_EQ(read(0x0B, {0xFF, 0}), -256);
  EXPECT_EQ(read(0x0C, {0, 1, 0, 2}), 65538);
  EXPECT_EQ(read(0x0D, {0x3F, 0xC0, 0, 0}), 1.5);
  EXPECT_EQ(read(0x0E, {0xC0, 0x04, 0, 0, 0, 0, 0, 0}), -2.5);
}

TEST_F(IdxTest, RefusesValuesThatTheFieldCannotHold) {
  EXPECT_THAT(Values<bool>(Read(Idx(8, {2}, {1, 0}), kBool).value()), ElementsAre(true, false));
  EXPECT_THAT(Problem(Idx(8, {2}, {1, 2}), kBool), Mentions("row 2", "'2'", "bool"));
  EXPECT_THAT(Problem(Idx(9, {1}, {0xFF}), kUint8), Mentions("'-1'"));
  EXPECT_THAT(Problem(Idx(0x0D, {1}, {0x3F, 0xC0, 0, 0}), kInt32), Mentions("1.5"));
}

TEST_F(IdxTest, DropsRowsWithNan) {
  Write("x.idx", Idx(0x0D, {2}, {0x7F, 0xC0, 0, 0, 0x3F, 0xC0, 0, 0}));
  EXPECT_THAT(Values<float>(
                  Load("fields = { x = 'x.idx' }\ndrop_missing = true", {FieldOf("x", kFloat32)})),
              ElementsAre(1.5));
}

TEST_F(IdxTest, RowsMustFitTheField) {
  const std::string bytes = Idx(8, {1, 2, 3}, {1, 2, 3, 4, 5, 6});
  const auto dims = [&](const Dims& row) {
    return Read(bytes, kUint8, row).value().Rows(0)[0].dims();
  };
  EXPECT_EQ(dims({6}), (Dims{1, 6}));
  EXPECT_EQ(dims({kUnknown, kUnknown}), (Dims{1, 2, 3}));
  EXPECT_EQ(dims({1, 2, 3}), (Dims{1, 1, 2, 3}));
  EXPECT_THAT(Problem(bytes, kUint8, {3, 2}), Mentions("uint8[?,3,2]", "[2,3]"));
  EXPECT_THAT(Problem(bytes, kUint8), Mentions("uint8[?]", "[2,3]"));
}

TEST_F(IdxTest, RefusesAHeaderThatLies) {
  constexpr uint32_t kHuge = 0xFFFFFFFF;
  const std::string whole = Idx(8, {2}, {1, 2});
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT(Problem(whole.substr(0, size), kUint8), Mentions("x-ubyte"));
  }
  EXPECT_THAT(Problem(whole + "!", kUint8), Mentions("3 bytes follow"));
  EXPECT_THAT(Problem(Idx(8, {kHuge, kHuge, kHuge}, {1}), kUint8), Mentions("promises"));
  EXPECT_THAT(Problem(Idx(8, {kHuge, 0}, {}), kUint8, {kUnknown}), Mentions("impossible"));
  EXPECT_THAT(Problem(Idx(8, {0, kHuge, kHuge}, {}), kUint8, {kUnknown}), Mentions("impossible"));
  EXPECT_THAT(Problem(Idx(7, {1}, {1}), kUint8), Mentions("not an IDX file"));
}

}  // namespace
}  // namespace tributary
