// Which files a dataset reads, and what happens if they change.

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/error.h"
#include "data/catalog.h"
#include "data/files/toml_file.h"
#include "tests/data/fixture.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

using ::testing::ElementsAre;
using FilesTest = DataTest;

std::vector<Field> X() { return {FieldOf("x", DType::kInt32)}; }

TEST_F(FilesTest, WhateverCouldHoldRowsIsReadOrRefusedByName) {
  for (const char* name : {"south.txt", "south.json", "south", "south.dat.gz", "south.zip",
                           "south.sav", ".south.csv", "south/visits.csv", "old/2023/north.csv"}) {
    Write("s/north.csv", "x\n1\n");
    Write(absl::StrCat("s/", name), "x\n2\n");
    EXPECT_THAT(Refusal("files = 's'", X()), Mentions(absl::StrCat("s/", name)));
    EXPECT_THAT(Load("files = 's/n*.csv'", X()).clients(), ElementsAre("north"));
    fs::remove_all(Path("s"));
  }
}

TEST_F(FilesTest, NotesAndSidecarsArePassedOver) {
  for (const char* name : {"README.txt", "LICENSE", "d.toml", "metadata.json", "_SUCCESS",
                           ".DS_Store", ".north.csv.crc", ".~lock.north.csv#", "plots/age.png",
                           ".ipynb_checkpoints/north-checkpoint.csv", "north.csv"}) {
    Write(absl::StrCat("s/", name), "x\n1\n");
  }
  EXPECT_THAT(Load("files = 's'", X()).clients(), ElementsAre("north"));
}

TEST_F(FilesTest, AGlobLeavesOutNoFolderThatItMatches) {
  Write("s/north.csv", "x\n1\n");
  Write("s/south.csv/part-0.csv", "x\n2\n");
  EXPECT_THAT(Load("files = 's/*.csv'", X()).clients(), ElementsAre("north", "part-0"));
  Write("s/west/visits.csv", "x\n3\n");
  EXPECT_THAT(Refusal("files = 's/*'", X()), Mentions("west/visits.csv"));
}

TEST_F(FilesTest, ATableWithALogIsNotItsFiles) {
  for (const auto& [log, kind] : {std::pair{"_delta_log/0.json", "Delta"},
                                  {".hoodie/hoodie.properties", "Hudi"},
                                  {"metadata/v1.metadata.json", "Iceberg"}}) {
    Write("t/site=a/part-0.csv", "x\n1\n");
    Write(absl::StrCat("t/", log), "{}");
    for (const char* files : {"t", "t/", "t/site=a", "t/*/*.csv", "t/site=*"})
      EXPECT_THAT(Refusal(absl::StrCat("files = '", files, "'"), X()), Mentions(kind)) << files;
    fs::remove_all(Path("t"));
  }
}

TEST_F(FilesTest, APatternDoesNotMatchTheColumnOfAFolder) {
  Write("t/rate=3/part.csv", "a,b\n1,2\n");
  const std::vector<Field> pair = {FieldOf("x", DType::kInt32, {kUnknown})};
  EXPECT_THAT(Values<int32_t>(Load("files = 't'\nfields = { x = '*' }", pair)), ElementsAre(1, 2));
  EXPECT_THAT(Values<int32_t>(Load("files = 't'\nfields = { x = ['rate', 'b'] }", pair)),
              ElementsAre(3, 2));
}

TEST_F(FilesTest, AnArrayFileThatChangesIsNoticed) {
  const std::string header("\0\0\x08\x01\0\0\0\x02", 8);
  const std::string path = Write("x.idx", header + "\x01\x02");
  fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
  const Dataset dataset = Load("fields = { x = 'x.idx' }\nmemory = '1 B'", X());
  EXPECT_THAT(Values<int32_t>(dataset), ElementsAre(1, 2));
  Write("x.idx", header + "\x03\x04");
  EXPECT_THAT(std::string(Catch(kFailed, [&] { dataset.Rows(0); }).message()),
              Mentions("x.idx has changed"));
}

TEST_F(FilesTest, PartsThatDropDifferentRowsAreRefused) {
  Write("t.csv", "x,full,gaps\n1,1,1\n2,2,\n3,3,3\n4,4,4\n");
  std::string text;
  for (const char* part : {"train", "test"}) {
    absl::StrAppend(&text, "[", part, "]\nfiles = 't.csv'\ndrop_missing = true\n",
                    "split = { part = '", part, "', test = 0.5 }\n");
  }
  const Catalog catalog = Catalog::FromFlags({Write("d.toml", text)}, "").value();
  const auto check = [&](const char* more) {
    return catalog.CheckSplits({{"train", X()}, {"test", {X()[0], FieldOf(more, DType::kInt32)}}});
  };
  EXPECT_TRUE(check("full").ok());
  EXPECT_THAT(RefusalOf(check("gaps")), Mentions("'test' would share rows with 'train'"));
}

TEST_F(FilesTest, TomlPastItsLimitsIsRefused) {
  std::string key = "a";
  std::string many;
  for (int i = 0; i < 200'000; ++i) {
    key += i % 2 == 0 ? ".a" : " . '='";
    absl::StrAppend(&many, "t", i, ".a = 1\nt", i, ".b = 1\n");
  }
  for (const std::string& line : {key + " = 1", "[" + key + "]", "[[" + key + "]]",
                                  "b = { c = '''it's'''', " + key + " = 1 }"}) {
    EXPECT_THAT(RefusalOf(ReadTomlFile(Write("t.toml", "# it's\n" + line)).status()),
                Mentions("t.toml:2", "dotted key"));
    EXPECT_THAT(Refusal(line, X()), Mentions("d.toml:2", "dotted key"));
  }
  EXPECT_THAT(RefusalOf(ReadTomlFile(Write("t.toml", many)).status()), Mentions("limit", "keys"));
  const std::string dots(40, '.');
  const std::string text =
      absl::StrCat("# ", dots, "\na = \"\\\"", dots, "\"\nb = '''\n", dots, "'''");
  EXPECT_EQ(ReadTomlFile(Write("t.toml", text)).value()["b"].value_or(std::string()), dots);
}

}  // namespace
}  // namespace tributary
