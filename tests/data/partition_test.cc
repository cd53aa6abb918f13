#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/data/fixture.h"

namespace tributary {
namespace {

using ::testing::AnyOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::SizeIs;
using Clients = std::vector<std::vector<int32_t>>;

class PartitionTest : public DataTest {
 protected:
  // Row i has the id i and the label i % classes.
  void WriteRows(int rows, int classes) {
    std::string text = "id,label\n";
    for (int i = 0; i < rows; ++i) absl::StrAppend(&text, i, ",", i % classes, "\n");
    Write("t.csv", text);
  }

  static Field Id() { return FieldOf("id", DType::kInt32); }
  static std::string Keys(const std::string& partition) {
    return "files = 't.csv'\npartition = '" + partition + "'\n";
  }

  Clients Ids(const std::string& keys, const std::vector<Field>& fields = {Id()}) {
    const Dataset dataset = Load(keys, fields);
    Clients ids(dataset.clients().size());
    for (size_t i = 0; i < ids.size(); ++i) ids[i] = Values<int32_t>(dataset, i);
    return ids;
  }
};

std::vector<int32_t> Sorted(const Clients& clients) {
  std::vector<int32_t> all;
  for (const auto& ids : clients) all.insert(all.end(), ids.begin(), ids.end());
  std::ranges::sort(all);
  return all;
}

// The rows that each client has of each class.
std::vector<std::vector<int>> ByClass(const Clients& clients, int classes) {
  std::vector<std::vector<int>> counts(clients.size(), std::vector<int>(classes));
  for (size_t i = 0; i < clients.size(); ++i) {
    for (const int32_t id : clients[i]) ++counts[i][id % classes];
  }
  return counts;
}

TEST_F(PartitionTest, AClientThatHasItsEvenPartGetsNoLaterClass) {
  WriteRows(6000, 10);
  int capped = 0;
  for (int seed = 0; seed < 5; ++seed) {
    const Clients clients =
        Ids(Keys("capped_dirichlet:10:0.1:label") + absl::StrCat("seed = ", seed, "\n"));
    EXPECT_THAT(Sorted(clients), SizeIs(6000));
    for (const std::vector<int>& counts : ByClass(clients, 10)) {
      int held = 0;
      for (const int count : counts) {
        capped += held >= 600;
        EXPECT_TRUE(held < 600 || count == 0);
        held += count;
      }
      EXPECT_GE(held, 10);
    }
  }
  EXPECT_GT(capped, 20);
}

TEST_F(PartitionTest, SizesByQuantityHaveTheSpreadOfADirichlet) {
  WriteRows(200'000, 2);
  const Clients clients = Ids(Keys("quantity:200:4"));
  EXPECT_THAT(Sorted(clients), SizeIs(200'000));
  double squares = 0;
  for (const std::vector<int>& counts : ByClass(clients, 2)) {
    squares += std::pow((counts[0] + counts[1]) / 1000.0 - 1, 2) / 200;
    EXPECT_LT(std::abs(counts[0] - counts[1]), 5 * std::sqrt(counts[0] + counts[1]));
  }
  // A share, times the number of clients, has a variance of about 1 / alpha.
  EXPECT_NEAR(squares, 0.25, 0.08);
}

TEST_F(PartitionTest, EachClientHoldsSoManyLabels) {
  WriteRows(1000, 10);
  for (const auto& [count, each] : {std::pair(10, 1), {25, 2}, {4, 3}, {3, 10}}) {
    const Clients clients = Ids(Keys(absl::StrCat("labels:", count, ":", each, ":label")));
    EXPECT_THAT(clients, SizeIs(count));
    EXPECT_THAT(Sorted(clients), SizeIs(1000));
    for (const std::vector<int>& counts : ByClass(clients, 10))
      EXPECT_EQ(std::ranges::count(counts, 0), 10 - each);
  }
}

TEST_F(PartitionTest, RowsThatARuleCannotDivideAreRefused) {
  WriteRows(100, 5);
  for (const auto& [partition, text] : {std::pair("quantity:11:1", "at least 10 rows"),
                                        {"capped_dirichlet:10:1e-320:label", "no draw"},
                                        {"labels:2:2:label", "cannot hold the 5 classes"},
                                        {"labels:2:6:label", "cannot hold the 5 classes"}}) {
    EXPECT_THAT(Refusal(Keys(partition), {Id()}), testing::HasSubstr(text));
  }
}

TEST_F(PartitionTest, EveryRowLandsInOneClient) {
  for (const int rows : {0, 1, 103}) {
    WriteRows(rows, 5);
    std::vector<int32_t> all(rows);
    std::iota(all.begin(), all.end(), 0);
    for (const char* partition :
         {"files", "column:label", "iid:1", "iid:7", "iid:500", "dirichlet:7:0.5:label",
          "dirichlet:500:1e-320:label", "dirichlet:7:1e308:id", "shards:7:2:label",
          "shards:500:3:label"}) {
      EXPECT_EQ(Sorted(Ids(Keys(partition))), all) << partition;
    }
  }
}

TEST_F(PartitionTest, IidIsEvenAndSeeded) {
  WriteRows(103, 5);
  const Clients clients = Ids(Keys("iid:10"));
  EXPECT_THAT(clients, SizeIs(10));
  EXPECT_THAT(clients, Each(SizeIs(AnyOf(10, 11))));
  EXPECT_EQ(clients, Ids(Keys("iid:10") + "seed = 0"));
  EXPECT_NE(clients, Ids(Keys("iid:10") + "seed = 1"));
  EXPECT_FALSE(Load(Keys("iid:10"), {Id()}).clients_are_sites());
}

TEST_F(PartitionTest, AColumnNamesClientsAndKeepsOrder) {
  Write("t.csv", "id,a:b\n0,west\n1,10\n2, west \n3,9\n4,NA\n5,09\n");
  EXPECT_THAT(Load(Keys("column:A:B"), {Id()}).clients(),
              ElementsAre("09", "9", "10", "NA", "west"));
  EXPECT_EQ(Ids(Keys("column:a:b")), (Clients{{5}, {3}, {1}, {4}, {0, 2}}));
  Write("t.csv", "id,site\n0,a\n1,\n");
  EXPECT_THAT(Refusal(Keys("column:site"), {Id()}), Mentions("row 3", "no client"));
  EXPECT_EQ(Ids(Keys("column:site") + "drop_missing = true"), Clients{{0}});
  EXPECT_THAT(Refusal(Keys("column:sight"), {Id()}), Mentions("'sight' for the partition"));
}

// Under a symmetric Dirichlet over N clients, two rows of one class share a client with
// probability (alpha + 1) / (N alpha + 1).
TEST_F(PartitionTest, DirichletHasTheRightConcentration) {
  constexpr int kClasses = 2000;
  constexpr int kClassRows = 20;
  WriteRows(kClasses * kClassRows, kClasses);
  for (const double alpha : {1e-300, 0.1, 1.0, 100.0}) {
    double pairs = 0;
    for (const auto& ids : Ids(Keys(absl::StrCat("dirichlet:5:", alpha, ":label")))) {
      std::vector<int> seen(kClasses);
      for (const int32_t id : ids) pairs += seen[id % kClasses]++;
      EXPECT_NEAR(ids.size(), 8000, 1500);
    }
    EXPECT_NEAR(pairs / (kClasses * kClassRows * (kClassRows - 1) / 2.0),
                (alpha + 1) / (5 * alpha + 1), 0.02);
  }
}

TEST_F(PartitionTest, ShardsGiveEachClientFewClasses) {
  WriteRows(600, 10);
  size_t most = 0;
  for (const auto& ids : Ids(Keys("shards:15:2:label"))) {
    EXPECT_THAT(ids, SizeIs(40));
    std::set<int> labels;
    for (const int32_t id : ids) labels.insert(id % 10);
    most = std::max(most, labels.size());
  }
  EXPECT_EQ(most, 2);
}

TEST_F(PartitionTest, ClassesDependOnValuesAlone) {
  for (const std::string rule : {"shards:3:1:", "dirichlet:3:0.1:"}) {
    Write("t.csv", "id,label\n0,10\n1,-2\n2,1\n3,10\n4,-2\n5,1\n6,\n");
    const Clients expected = Ids(Keys(rule + "label"));
    Write("t.csv", "id;label\n0;1e1\n1;-2\n2;1,0\n3;10\n4;-2,0\n5;TRUE\n6;NA\n");
    EXPECT_EQ(Ids(Keys(rule + "label")), expected);
    EXPECT_EQ(
        Ids(Keys(rule + "y") + "fields = { y = 'label' }", {Id(), FieldOf("y", DType::kFloat32)}),
        expected);
  }
}

TEST_F(PartitionTest, ScalesToAMillionClientsAndManyClasses) {
  WriteRows(100'000, 100'000);
  for (const char* partition :
       {"iid:1000000", "dirichlet:1000000:0.1:label", "shards:1000000:2:label"}) {
    const Dataset dataset = Load(Keys(partition), {Id()});
    EXPECT_EQ(dataset.clients().size(), 1'000'000);
    EXPECT_EQ(dataset.clients().back(), "999999");
  }
}

TEST_F(PartitionTest, SplitPartsAreDisjointAndComplete) {
  WriteRows(203, 5);
  for (const char* partition : {"files", "column:label", "dirichlet:9:0.2:label", "iid:300"}) {
    const auto part = [&](const char* name, int seed) {
      return Ids(absl::StrCat(Keys(partition), "split = { part = '", name,
                              "', test = 0.34, seed = ", seed, " }"));
    };
    const Clients whole = Ids(Keys(partition));
    const Clients train = part("train", 4);
    const Clients test = part("test", 4);
    for (size_t i = 0; i < whole.size(); ++i) {
      EXPECT_EQ(Sorted({train.at(i), test.at(i)}), Sorted({whole[i]}));
      EXPECT_NEAR(test[i].size(), 0.34 * whole[i].size(), 0.501);
    }
    EXPECT_EQ(test == part("test", 5), Sorted(test).empty());
  }
}

// The expected rows are from Python's hashlib, by the formula in docs/datasets.md.
TEST_F(PartitionTest, IdsAreHashedAsTheManualSays) {
  WriteRows(20, 2);
  for (const char* keys : {"by = 'id'\nsplit = { part = 'test', test = 0.3, seed = 7 }",
                           "split = { part = 'test', test = 0.3, seed = 7, by = 'id' }"}) {
    EXPECT_THAT(Ids(Keys("files") + keys), ElementsAre(ElementsAre(2, 3, 4, 8, 11, 16, 17, 19)));
  }
  WriteRows(8, 2);
  EXPECT_EQ(Ids(Keys("iid:2") + "by = 'id'\nseed = 5"), (Clients{{4, 6, 3, 5, 7}, {2, 0, 1}}));
}

TEST_F(PartitionTest, WithIdsRemovingAUnitMovesNoOther) {
  constexpr int kRows = 3000, kUnits = 1000;
  const auto parts_without = [&](int removed) {
    std::string text = "id,who\n";
    for (int i = 0; i < kRows; ++i) {
      if (i % kUnits != removed) absl::StrAppend(&text, i, ",p", i % kUnits, "\n");
    }
    Write("t.csv", text);
    Clients all;
    for (const char* part : {"train", "validation", "test"}) {
      const Clients clients =
          Ids(absl::StrCat(Keys("iid:4"), "by = 'who'\nunit = 'who'\nsplit = { part = '", part,
                           "', test = 0.2, validation = 0.3 }"));
      all.insert(all.end(), clients.begin(), clients.end());
    }
    return all;
  };
  const Clients whole = parts_without(-1);
  std::vector<int32_t> rows(kRows);
  std::iota(rows.begin(), rows.end(), 0);
  EXPECT_EQ(Sorted(whole), rows);
  for (size_t i = 0; i < whole.size(); ++i) {
    const double units = kUnits * (i < 4 ? 0.5 : i < 8 ? 0.3 : 0.2) / 4;
    EXPECT_NEAR(whole[i].size() / 3.0, units, 4 * std::sqrt(units)) << i;
  }
  for (const int removed : {0, 417, 999}) {
    Clients expected = whole;
    for (auto& ids : expected) std::erase_if(ids, [&](int id) { return id % kUnits == removed; });
    EXPECT_EQ(parts_without(removed), expected);
  }
}

TEST_F(PartitionTest, SaysWhetherRemovingARowCouldMoveOthers) {
  WriteRows(10, 2);
  const std::string split = "split = { part = 'train', test = 0.5 }\n", by = "by = 'id'";
  for (const auto& [keys, is_random] :
       {std::pair{Keys("files"), false},
        {Keys("column:label"), false},
        {Keys("files") + split, true},
        {Keys("iid:2"), true},
        {absl::StrCat(Keys("iid:2"), split, by), false},
        {Keys("shards:2:2:label"), true},
        {absl::StrCat(Keys("dirichlet:2:1:label"), split, by), true}}) {
    EXPECT_EQ(Load(keys, {Id()}).metadata().is_divided_at_random, is_random) << keys;
  }
}

TEST_F(PartitionTest, IdsWithThousandsSeparatorsAreNotGuessed) {
  const std::string by = Keys("iid:50") + "by = 'who'\n";
  Write("t.csv", "id,who\n0,1\n1,1000\n2,2345\n");
  const Clients plain = Ids(by);
  const std::pair<const char*, const char*> files[] = {
      {"id,who\n0,1\n1,\"1,000\"\n2,\"2,345\"\n", "decimal = '.'"},
      {"id;who\n0;1\n1;1.000\n2;2.345\n", "decimal = ','"},
  };
  for (const auto& [text, decimal] : files) {
    Write("t.csv", text);
    for (const std::string& keys : {by, Keys("files") + "unit = 'who'", Keys("shards:1:1:who")})
      EXPECT_THAT(Refusal(keys, {Id()}), Mentions("thousands separator")) << keys;
    EXPECT_EQ(Ids(by + decimal), plain);
  }
}

TEST_F(PartitionTest, RefusesIdsThatCannotBeFollowed) {
  Write("t.csv", "id,who,visit,gap\n1,a,x,1\n2,a,y,\n");
  const std::pair<std::string, std::string> cases[] = {
      {Keys("files") + "by = 'id'", "'by' has no effect"},
      {Keys("iid:2") + "by = 'whom'", "for the id in 'by'"},
      {Keys("iid:2") + "by = 'gap'", "is missing in 1 row"},
      {Keys("iid:2") + "by = 'visit'\nunit = 'who'", "rows of one 'unit' have different ids"},
      {Keys("files") + "by = 'id'\nsplit = { part = 'test', test = 0.5, by = 'who' }",
       "name different columns"},
      {Keys("files") + "by = 'id'\nsplit = { part = 'test', test = 0.5 }\n[train]\n" +
           Keys("files") + "split = { part = 'train', test = 0.5 }",
       "give both the same 'by'"},
  };
  for (const auto& [keys, message] : cases) EXPECT_THAT(Refusal(keys, {Id()}), Mentions(message));
}

TEST_F(PartitionTest, DatasetsOverlapJustIfTheyShareARow) {
  WriteRows(50, 2);
  const auto part = [](const char* name, const char* more) {
    return absl::StrCat("split = { part = '", name, "', test = 0.3, ", more, " }");
  };
  std::vector<std::string> all = {Keys("files"), Keys("iid:3")};
  for (const char* more : {"seed = 0", "seed = 1", "by = 'id'"}) {
    for (const char* name : {"train", "test"}) all.push_back(Keys("iid:2") + part(name, more));
  }
  for (const std::string& a : all) {
    for (const std::string& b : all) {
      const std::vector<int32_t> both = Sorted({Sorted(Ids(a)), Sorted(Ids(b))});
      EXPECT_EQ(Load(a, {Id()}).metadata().origins.Overlaps(Load(b, {Id()}).metadata().origins),
                std::ranges::adjacent_find(both) != both.end())
          << a << "\n"
          << b;
    }
  }
}

TEST_F(PartitionTest, AFileIsTheSameUnderEveryPath) {
  WriteRows(5, 2);
  Write("other.csv", "id\n0\n");
  std::filesystem::create_symlink(Path("t.csv"), Path("soft.csv"));
  const auto overlaps = [&](const std::string& files) {
    return Load("files = 't.csv'", {Id()})
        .metadata()
        .origins.Overlaps(Load("files = '" + files + "'", {Id()}).metadata().origins);
  };
  for (const char* files : {"./t.csv", "soft.csv", "[ot]*.csv"}) EXPECT_TRUE(overlaps(files));
  std::filesystem::create_hard_link(Path("t.csv"), Path("hard.csv"));
  EXPECT_TRUE(overlaps("hard.csv"));
  EXPECT_FALSE(overlaps("other.csv"));
}

TEST_F(PartitionTest, RefusesBadRules) {
  const std::pair<std::string, std::string> cases[] = {
      {"iid", "iid:N"},
      {"files:2", "its form is files"},
      {"column:", "column:NAME"},
      {"iid:0", "from 1 to 10000000"},
      {"iid:10000001", "from 1 to 10000000"},
      {"iid:2:3", "N must be"},
      {"dirichlet:2:label", "dirichlet:N:ALPHA:FIELD"},
      {"dirichlet:2:0:label", "ALPHA must be"},
      {"dirichlet:2:nan:label", "ALPHA must be"},
      {"shards:10000000:11:label", "PER_CLIENT must be"},
      {"shards:2:2:*", "needs one column"},
  };
  WriteRows(3, 2);
  for (const auto& [rule, message] : cases) {
    EXPECT_THAT(Refusal(Keys(rule), {Id()}), Mentions(message));
  }
}

}  // namespace
}  // namespace tributary
