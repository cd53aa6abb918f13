#include "data/catalog.h"
#include "tests/data/fixture.h"

namespace tributary {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class AlignmentTest : public DataTest {
 protected:
  static std::vector<Field> X() { return {FieldOf("x", DType::kInt32)}; }
  Dataset Keyed(std::string_view text, const std::string& keys = "") {
    return LoadCsv(text, X(), "key = 'id'\n" + keys);
  }
  std::vector<std::string> Digests(std::string_view text) {
    return Keyed(text).metadata().key_digests;
  }
};

TEST_F(AlignmentTest, TheOrderOfAFileDoesNotMatter) {
  EXPECT_THAT(Values<int32_t>(Keyed("id,x\nb,2\nc,3\na,1\n")), ElementsAre(1, 2, 3));
  EXPECT_EQ(Digests("id,x\nb,2\na,1\n"), Digests("x;ID\n7;a\n\n8; b\n"));
}

TEST_F(AlignmentTest, OtherKeysHaveAnotherDigest) {
  EXPECT_NE(Digests("id,x\na,1\nb,2\n"), Digests("id,x\na,1\nc,2\n"));
  EXPECT_NE(Digests("id,x\nab,1\nc,2\n"), Digests("id,x\na,1\nbc,2\n"));
}

TEST_F(AlignmentTest, BothPartiesHoldOutTheSameRows) {
  const std::string split = "split = { part = 'test', test = 0.5 }";
  EXPECT_EQ(Values<int32_t>(Keyed("id,x\n1,1\n2,2\n3,3\n4,4\n5,5\n6,6\n", split)),
            Values<int32_t>(Keyed("id,x\n6,6\n4,4\n2,2\n5,5\n3,3\n1,1\n", split)));
}

TEST_F(AlignmentTest, RefusesAKeyThatIsMissingOrRepeatedWithoutShowingIt) {
  EXPECT_THAT(CsvRefusal("id,x\nP-771,1\nP-771,2\n", X(), "key = 'id'"),
              testing::AllOf(HasSubstr("same 'key'"), Not(HasSubstr("P-771"))));
  EXPECT_THAT(CsvRefusal("id,x\na,1\n,2\n", X(), "key = 'id'"), HasSubstr("key"));
  EXPECT_THAT(CsvRefusal("di,x\na,1\n", X(), "key = 'id'"), HasSubstr("'id'"));
}

TEST_F(AlignmentTest, APartyHasTheRowsOfAllItsFiles) {
  Write("a.csv", "x\n1\n");
  Write("b.csv", "x\n2\n");
  const Catalog catalog = Catalog::FromFlags({"d=" + Path("*.csv")}, "").value();
  const Dataset rows = catalog.Load("d", X(), "bank").value();
  EXPECT_THAT(rows.clients(), ElementsAre("bank"));
  EXPECT_THAT(Values<int32_t>(rows), ElementsAre(1, 2));
}

}  // namespace
}  // namespace tributary
