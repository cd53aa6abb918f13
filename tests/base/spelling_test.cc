#include "base/spelling.h"

#include <string>
#include <vector>

#include "base/name_order.h"
#include "gtest/gtest.h"

namespace tributary {
namespace {

TEST(DidYouMeanTest, ForgivesOneEditInThreeLetters) {
  const std::vector<std::string> names = {"median", "mean", "matmul", "sum"};
  for (const char* typo : {"maen", "men", "meann", "meen", "MEAN"}) {
    EXPECT_EQ(DidYouMean(typo, names), "; did you mean 'mean'?") << typo;
  }
  EXPECT_EQ(DidYouMean("mtamlu", names), "; did you mean 'matmul'?");
  for (const char* far : {"", "su", "norm", "sum"}) EXPECT_EQ(DidYouMean(far, names), "") << far;
  EXPECT_EQ(DidYouMean("mean", {}), "");
}

TEST(DidYouMeanTest, BreaksTiesWhateverTheOrder) {
  EXPECT_EQ(DidYouMean("mix", {"min", "max"}), "; did you mean 'max'?");
  EXPECT_EQ(DidYouMean("mix", {"max", "min"}), "; did you mean 'max'?");
}

TEST(DidYouMeanTest, SkipsWordsTooLongToCompareQuickly) {
  const std::string word(1000, 'a');
  EXPECT_EQ(DidYouMean(word, {word + "b"}), "");
}

TEST(CountTest, IsSingularOnlyForOne) {
  EXPECT_EQ(Count(0, "client"), "0 clients");
  EXPECT_EQ(Count(1, "client"), "1 client");
  EXPECT_EQ(Count(2, "client"), "2 clients");
}

TEST(NameLessTest, PutsNumbersFirstByValueAndTheRestByBytes) {
  const std::vector<std::string> sorted = {
      "0", "00", "2",  "007", "7",   "10", "99999999999999999999999",
      "",  "-1", "1a", "B",   "a10", "a2", "é"};
  for (size_t i = 0; i < sorted.size(); ++i) {
    for (size_t j = 0; j < sorted.size(); ++j) {
      EXPECT_EQ(NameLess(sorted[i], sorted[j]), i < j) << sorted[i] << " and " << sorted[j];
    }
  }
}

}  // namespace
}  // namespace tributary
