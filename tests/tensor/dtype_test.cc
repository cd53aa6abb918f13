#include "tensor/storage/dtype.h"

#include <iterator>
#include <utility>

#include "gtest/gtest.h"

namespace tributary {
namespace {

using enum DType;

// Stored programs hold these numbers.
TEST(DTypeTest, StoredNumbersNeverChange) {
  constexpr std::pair<DType, int> kStored[] = {{kBool, 1},   {kUint8, 2},    {kInt32, 3},
                                               {kInt64, 4},  {kFloat32, 5},  {kFloat64, 6},
                                               {kString, 7}, {kBFloat16, 8}, {kFloat16, 9}};
  ASSERT_EQ(std::size(kStored), kAllDTypes.size());
  for (const auto& [dtype, number] : kStored) {
    EXPECT_EQ(StoredNumber(dtype), number);
    EXPECT_EQ(DTypeStoredAs(number), dtype);
  }
  for (const int unknown : {-1, 0, 10, 257}) EXPECT_EQ(DTypeStoredAs(unknown), std::nullopt);
}

TEST(DTypeTest, EachPairPromotesAsTheLatticeSays) {
  // The first row and the first column are the operands, since bool promotes to every number.
  constexpr DType kPromoted[8][8] = {
      {kBool, kUint8, kInt32, kInt64, kBFloat16, kFloat16, kFloat32, kFloat64},
      {kUint8, kUint8, kInt32, kInt64, kBFloat16, kFloat16, kFloat32, kFloat64},
      {kInt32, kInt32, kInt32, kInt64, kBFloat16, kFloat16, kFloat32, kFloat64},
      {kInt64, kInt64, kInt64, kInt64, kBFloat16, kFloat16, kFloat32, kFloat64},
      {kBFloat16, kBFloat16, kBFloat16, kBFloat16, kBFloat16, kFloat32, kFloat32, kFloat64},
      {kFloat16, kFloat16, kFloat16, kFloat16, kFloat32, kFloat16, kFloat32, kFloat64},
      {kFloat32, kFloat32, kFloat32, kFloat32, kFloat32, kFloat32, kFloat32, kFloat64},
      {kFloat64, kFloat64, kFloat64, kFloat64, kFloat64, kFloat64, kFloat64, kFloat64},
  };
  for (const auto& row : kPromoted) {
    for (size_t column = 0; column < std::size(row); ++column) {
      const DType a = row[0];
      const DType b = kPromoted[0][column];
      EXPECT_EQ(PromoteDTypes(a, b), row[column]) << Name(a) << " with " << Name(b);
      EXPECT_EQ(PromotesTo(a, b), row[column] == b) << Name(a) << " to " << Name(b);
    }
  }
}

TEST(DTypeTest, StringsLieOutsideTheLattice) {
  for (const DType dtype : kAllDTypes) {
    EXPECT_EQ(PromotesTo(dtype, kString), dtype == kString);
    EXPECT_EQ(PromotesTo(kString, dtype), dtype == kString);
  }
}

}  // namespace
}  // namespace tributary
