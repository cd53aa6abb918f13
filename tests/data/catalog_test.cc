#include "data/catalog.h"

#include <string>
#include <utility>
#include <vector>

#include "tests/data/fixture.h"

namespace tributary {
namespace {

using ::testing::ElementsAre;

class CatalogTest : public DataTest {
 protected:
  static std::vector<Field> X() { return {FieldOf("x", DType::kInt32)}; }

  static std::string FlagRefusal(const std::vector<std::string>& flags,
                                 const std::string& partition = "") {
    return RefusalOf(Catalog::FromFlags(flags, partition).status());
  }

  std::vector<std::string> ClientsOf(const std::vector<std::string>& files) {
    std::string list;
    for (const std::string& file : files) {
      Write(file, file.ends_with(".gz") ? Gzip("x\n1\n") : "x\n1\n");
      list += "'" + file + "',";
    }
    return Load("files = [" + list + "]", X()).clients();
  }
};

TEST_F(CatalogTest, DescribesWithoutReadingData) {
  const std::string toml = Write("d.toml", "[z]\nfiles = 'none.csv'\n[a]\nfiles = 'none/*'");
  const Catalog catalog = Catalog::FromFlags({toml, "m=none.csv"}, "").value();
  EXPECT_THAT(catalog.names(), ElementsAre("a", "m", "z"));
  EXPECT_TRUE(catalog.Has("m"));
  EXPECT_FALSE(Catalog().Has("m"));
  EXPECT_THAT(RefusalOf(catalog.Load("z", X()).status()), Mentions("no file", Path("none.csv")));
  EXPECT_THAT(RefusalOf(catalog.Load("q", X()).status()), Mentions("'q'", "a, m, z"));
}

TEST_F(CatalogTest, PathIsAFileAGlobOrAFolder) {
  Write("s/10.csv", "x\n10\n");
  Write("s/9.tsv", "x\n9\n");
  Write("s/README.md", "Notes");
  Write("s/._9.csv", "junk");
  Write("s/~$9.csv", "junk");
  const auto load = [&](const std::string& path) {
    return Catalog::FromFlags({"d=" + Path(path)}, "").value().Load("d", X()).value();
  };
  EXPECT_THAT(load("s/9.tsv").clients(), ElementsAre("9"));
  EXPECT_THAT(load("s/*sv").clients(), ElementsAre("9", "10"));
  const Dataset folder = load("s");
  EXPECT_THAT(folder.clients(), ElementsAre("9", "10"));
  EXPECT_THAT(Values<int32_t>(folder, 1), ElementsAre(10));
  EXPECT_TRUE(folder.clients_are_sites());
  EXPECT_EQ(folder.NoRows().at(0).dims(), Dims{0});
}

TEST_F(CatalogTest, FolderNamesAreNotPatternsOrFlags) {
  Write("run=[1]/a.csv", "x\n1\n");
  const std::string toml = Write("run=[1]/d.toml", "[d]\nfiles = '*.csv'");
  EXPECT_THAT(Catalog::FromFlags({toml}, "").value().Load("d", X()).value().clients(),
              ElementsAre("a"));
}

TEST_F(CatalogTest, PartitionFlagLeavesTomlDatasetsAlone) {
  const std::string csv = Write("t.csv", "x\n1\n2\n");
  const Catalog catalog =
      Catalog::FromFlags({"a=" + csv, Write("d.toml", "[b]\nfiles = 't.csv'")}, "iid:2").value();
  EXPECT_THAT(catalog.Load("a", X()).value().clients(), ElementsAre("0", "1"));
  EXPECT_THAT(catalog.Load("b", X()).value().clients(), ElementsAre("t"));
}

TEST_F(CatalogTest, RefusesBadFlags) {
  const std::string toml = Write("d.toml", "[d]\nfiles = 't.csv'");
  EXPECT_THAT(FlagRefusal({toml, "d=t.csv"}), Mentions("twice", "d.toml:1", "d=t.csv"));
  EXPECT_THAT(FlagRefusal({toml}, "iid:2"), Mentions("partition applies to"));
  EXPECT_THAT(FlagRefusal({}, "iid:2"), Mentions("partition applies to"));
  EXPECT_THAT(FlagRefusal({"t.csv"}), Mentions("NAME=PATH"));
  EXPECT_THAT(FlagRefusal({"=t.csv"}), Mentions("both a name and a path"));
  EXPECT_THAT(FlagRefusal({"d=" + toml}), Mentions("names its own datasets"));
  EXPECT_THAT(FlagRefusal({Path("none.toml")}), Mentions("cannot read"));
}

TEST_F(CatalogTest, RefusesBadKeysWithTheirLine) {
  const std::pair<std::string, std::string> cases[] = {
      {"partiton = 'files'", "did you mean 'partition'?"},
      {"partition = 'idd:3'", "did you mean 'iid'?"},
      {"columns = [1]", "'columns' must be"},
      {"columns = []", "'columns' must be"},
      {"missing = -9", "'missing' must be"},
      {"delimiter = ';;'", "'delimiter' must be"},
      {"decimal = ';'", "'decimal' must be"},
      {"encoding = 8", "'encoding' must be"},
      {"skip_rows = -1", "'skip_rows' must be"},
      {"seed = 1.5", "'seed' must be"},
      {"drop_missing = 1", "true or false"},
      {"fields = ['x']", "'fields' must be"},
      {"fields = { x = 3 }", "'fields.x' must be"},
      {"split = { part = 'train' }", "'split' must be"},
      {"split = { part = 'dev', test = 0.5 }", "'split.part' must be"},
      {"split = { part = 'test', test = 20 }", "'split.test' must be"},
      {"split = { part = 'test', test = nan }", "'split.test' must be"},
      {"split = { part = 'test', test = 0.5, sed = 1 }", "did you mean 'seed'?"},
      {"unit = 3", "'unit' must be"},
      {"key = 3", "'key' must be"},
      {"seed = = 1", "Error while parsing"},
      {"[\n", "Error while parsing"},
  };
  for (const auto& [line, message] : cases) {
    EXPECT_THAT(Refusal("files = 't.csv'\n" + line, X()), Mentions("d.toml:3: ", message));
  }
}

TEST_F(CatalogTest, RefusesIncompleteDescriptions) {
  EXPECT_THAT(Refusal("", X()), Mentions("d.toml:1", "no 'files'"));
  EXPECT_THAT(Refusal("fields = { x = ['a', 'b'] }", X()), Mentions("must name one file"));
  EXPECT_THAT(Refusal("fields = { x = 'a' }\ndecimal = ','", X()), Mentions("'decimal'"));
  EXPECT_THAT(FlagRefusal({Write("e.toml", "")}), Mentions("no dataset"));
  EXPECT_THAT(FlagRefusal({Write("e.toml", "files = 'a'")}), Mentions("e.toml:1", "[train]"));
}

TEST_F(CatalogTest, NamesClientsAfterFiles) {
  EXPECT_THAT(ClientsOf({"p.va.data", "b.csv.gz", "q/7.csv"}), ElementsAre("7", "b", "p.va"));
  EXPECT_THAT(ClientsOf({"s/b/train.csv", "s/a/train.csv"}), ElementsAre("a", "b"));
  EXPECT_THAT(ClientsOf({"s/a/x.csv", "s/b/x.csv", "s/b/y.csv"}),
              ElementsAre("a/x.csv", "b/x.csv", "b/y.csv"));
  EXPECT_THAT(ClientsOf({"x.tsv", "x.csv"}), ElementsAre("x.csv", "x.tsv"));
  EXPECT_THAT(Refusal("files = ['x.csv', './x.c*']", X()), Mentions("twice"));
}

TEST_F(CatalogTest, NeverReadsAnotherFormatAsText) {
  for (const std::string name :
       {"a.parquet", "a.jsonl.gz", "a.npz", "a.NPY", "a.xlsx", "a.pkl", "a.feather"}) {
    Write(name, "x\n1\n");
    EXPECT_THAT(Refusal("files = '" + name + "'", X()), Mentions(name));
  }
  EXPECT_THAT(Refusal("fields = { x = 'a.csv' }", X()), Mentions("'files'"));
}

TEST_F(CatalogTest, ChecksFirstDimensions) {
  Write("a.csv", "x\n1\n2\n");
  Write("b.csv", "x\n3\n");
  const std::vector<Field> two = {{"x", {DType::kInt32, {2}}}};
  EXPECT_THAT(Values<int32_t>(Load("files = 'a.csv'", two)), ElementsAre(1, 2));
  EXPECT_THAT(Refusal("files = '*.csv'", two), Mentions("client 'b' has 1 row"));
  EXPECT_THAT(Refusal("files = 'a.csv'", {{"x", {DType::kInt32}}}), Mentions("scalar"));
}

}  // namespace
}  // namespace tributary
