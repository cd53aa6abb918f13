#include <cmath>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/random.h"
#include "tests/data/fixture.h"

namespace tributary {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::IsNan;
using enum DType;
using CsvTest = DataTest;

std::vector<Field> X(DType dtype, const Dims& row = {}) { return {FieldOf("x", dtype, row)}; }

TEST_F(CsvTest, TablesAsPeopleSaveThemGiveTheSameRows) {
  const std::vector<Field> fields = {FieldOf("age", kInt32), FieldOf("dose", kFloat64),
                                     FieldOf("ill", kBool), FieldOf("town", kString)};
  for (const char* text : {
           "age,dose,ill,town\n61,1.5,true,Ayr\n7,,false,Rye\n",
           "age,dose,ill,town\n61,1.5,true,Ayr\n7,,false,Rye",
           "\uFEFFage,dose,ill,town\r\n61,1.5,TRUE,Ayr\r\n7,NA,FALSE,Rye\r\n",
           "age,dose,ill,town\r61,1.5,1,Ayr\r7,nan,0,Rye\r",
           "age;dose;ill;town\n61,0;1,5;yes;Ayr\n7;#N/A;no;Rye\n",
           "sep=;\nage;dose;ill;town\n61;1.5;true;Ayr\n7;;false;Rye\n",
           "age\tdose\till\ttown\n61.0\t15e-1\ttrue\tAyr\n+7\t\tfalse\tRye\n",
           "\"age\",\"dose\",\"ill\",\"town\"\n\"61\",\"1,5\",\"1\",\"Ayr\"\n7,\"\",0,\"Rye\"\n",
           "Ward 3, by age\nage\n,,,\n\nage,dose,ill,town\n61,1.5,true,Ayr\n7,,false,Rye\n",
           "age,dose,ill,town\n\n61,1.5,true,Ayr\n,,,\n , \n,,,,,,\n7,,false,Rye\n\n\n",
           "age,dose,ill,town,\n61,1.5,true,Ayr,,\n7,,false,Rye\n",
           " AGE , Dose,ill\u00A0, \"Town\"\n 61 , 1.5 , True , Ayr \n7\u00A0, , false, \"Rye\"\n",
           ",town,n,ill,n,dose,age\n0,Ayr,\xFF,true,\"a,\nb\",1.5,61\n1,Rye,5\",false,,,7\n",
       }) {
    SCOPED_TRACE(text);
    const Dataset dataset = LoadCsv(text, fields);
    EXPECT_THAT(Values<int32_t>(dataset, 0, 0), ElementsAre(61, 7));
    EXPECT_THAT(Values<double>(dataset, 0, 1), ElementsAre(1.5, IsNan()));
    EXPECT_THAT(Values<bool>(dataset, 0, 2), ElementsAre(true, false));
    EXPECT_THAT(Values<std::string>(dataset, 0, 3), ElementsAre("Ayr", "Rye"));
  }
}

TEST_F(CsvTest, FindsASingleColumn) {
  for (const char* text : {"x\n1.5\n\n2\n", "x\n1,5\n2\n", "x,\n1.5,\n2,\n", "x;\n1,5;\n2;\n",
                           "x\ny,x\n0,1.5\n0,2\n", "y;x\n0,1;1,5\n0,2;2\n"}) {
    EXPECT_THAT(Values<float>(LoadCsv(text, X(kFloat32))), ElementsAre(1.5, 2)) << text;
  }
  EXPECT_THAT(Values<float>(LoadCsv("x\n\"\"\n2\n", X(kFloat32))), ElementsAre(IsNan(), 2));
}

TEST_F(CsvTest, ReadsFilesWithoutAHeader) {
  const std::string columns = "columns = ['w', 'x', 'y']\n";
  for (const char* text : {"1,2.5,3\n4,5,6\n", "1,5;2,5;3\n4;5;6\n", "W,X,Y\n1,2.5,3,\n4,5,6,"}) {
    EXPECT_THAT(Values<float>(LoadCsv(text, X(kFloat32), columns)), ElementsAre(2.5, 5)) << text;
  }
  EXPECT_THAT(CsvRefusal("1,5;2,5;3\n", X(kFloat32), columns), Mentions("'delimiter'"));
  EXPECT_THAT(CsvRefusal("Title\n1,2,3\n", X(kFloat32), columns), Mentions("row 1", "skip_rows"));
  EXPECT_THAT(Values<float>(LoadCsv("\"Title\r\n1 2 3\n", X(kFloat32),
                                    columns + "skip_rows = 1\ndelimiter = ' '")),
              ElementsAre(2));
  EXPECT_THAT(Values<float>(LoadCsv("", X(kFloat32), columns)), IsEmpty());
}

TEST_F(CsvTest, AHeaderAloneIsAClientWithoutRows) {
  const Dataset dataset = LoadCsv("a,b", X(kInt64, {kUnknown}), "fields = { x = '*' }");
  EXPECT_THAT(dataset.clients(), ElementsAre("t"));
  EXPECT_EQ(dataset.Rows(0)[0].dims(), (Dims{0, 2}));
  EXPECT_THAT(CsvRefusal("\n", X(kInt64)), Mentions("t.csv", "empty"));
}

TEST_F(CsvTest, ColumnsMakeMatrices) {
  const std::string text = "pupils\np2,label,P1,p4,p3\n2,0,1,4,3\n6,1,5,8,7\n";
  const Dataset listed = LoadCsv(text, X(kUint8, {2}), "fields = { x = ['p3', 'label'] }");
  EXPECT_THAT(Values<uint8_t>(listed), ElementsAre(3, 0, 7, 1));
  const Dataset square = LoadCsv(text, X(kUint8, {2, kUnknown}), "fields = { x = 'p*' }");
  EXPECT_EQ(square.Rows(0)[0].dims(), (Dims{2, 2, 2}));
  EXPECT_THAT(Values<uint8_t>(square), ElementsAre(2, 1, 4, 3, 6, 5, 8, 7));
  for (const Dims& row : {Dims{}, Dims{3}, Dims{3, kUnknown}, Dims{kUnknown, kUnknown}}) {
    EXPECT_THAT(CsvRefusal(text, X(kUint8, row), "fields = { x = 'p*' }"), Mentions("4 values"));
  }
}

TEST_F(CsvTest, APatternKeepsTheOrderOfTheFirstFile) {
  const std::string keys = "files = '*.csv*'\nfields = { x = 'p*' }";
  Write("a.csv", "p1,p2\n1,2\n");
  Write("b.csv.gz", Gzip("P2;p1\n4;3\n"));
  EXPECT_THAT(Values<int32_t>(Load(keys, X(kInt32, {2})), 1), ElementsAre(3, 4));
  Write("c.csv", "p1,p3\n5,6\n");
  EXPECT_THAT(Refusal(keys, X(kInt32, {2})), Mentions("c.csv", "'p3'", "first file"));
}

TEST_F(CsvTest, APatternDoesNotTakeDataForAHeader) {
  const std::string keys = "fields = { x = '*' }\n";
  EXPECT_THAT(CsvRefusal("0,1\n2,3\n", X(kInt32, {2}), keys), Mentions("skip_rows = 0"));
  EXPECT_THAT(Values<int32_t>(LoadCsv("0,1\n2,3\n", X(kInt32, {2}), keys + "skip_rows = 0")),
              ElementsAre(2, 3));
}

TEST_F(CsvTest, ReadsTheWholeRangeOfEachDType) {
  EXPECT_THAT(Values<int64_t>(LoadCsv(
                  "x\n9007199254740993.0\n-9223372036854775808\n1.5e3\n\u22124\n", X(kInt64))),
              ElementsAre(9007199254740993, std::numeric_limits<int64_t>::min(), 1500, -4));
  EXPECT_THAT(Values<uint8_t>(LoadCsv("x\n255\n007\n", X(kUint8))), ElementsAre(255, 7));
  EXPECT_THAT(Values<float>(LoadCsv("x\n-inf\n1e-999\n.5\n3.4028235e38\n", X(kFloat32))),
              ElementsAre(-INFINITY, 0, 0.5, std::numeric_limits<float>::max()));
  EXPECT_THAT(
      Values<std::string>(LoadCsv("x,y\nNA,1\n,1\n\" a,\"\"b\"\"\r\n\",1\n\u00E9,1\n", X(kString))),
      ElementsAre("NA", "", " a,\"b\"\r\n", "\u00E9"));
}

TEST_F(CsvTest, NamesABadCell) {
  const struct {
    DType dtype;
    std::string cell;
    std::string problem;
  } cases[] = {
      {kUint8, "256", "outside the range of uint8"},
      {kUint8, "-1", "outside the range of uint8"},
      {kInt32, "2147483648", "outside the range of int32"},
      {kInt64, "9223372036854775808", "outside the range of int64"},
      {kInt64, "1.5", "not a whole number"},
      {kInt64, "1.00000000000000000001", "not a whole number"},
      {kInt64, "NA", "drop_missing"},
      {kBool, "", "drop_missing"},
      {kBool, "2", "not true, false"},
      {kFloat32, "1e39", "outside the range of float32"},
      {kFloat64, "1e999", "outside the range of float64"},
      {kFloat64, "5 kg", "not a number"},
      {kFloat64, "12 34", "not a number"},
      {kFloat64, "0x10", "not a number"},
      {kFloat64, "+-1", "not a number"},
      {kFloat64, "?", "'missing'"},
  };
  for (const auto& [dtype, cell, problem] : cases) {
    EXPECT_THAT(CsvRefusal("Title\n\ny,X\n1,1\n,,\n1," + cell + "\n", X(dtype)),
                Mentions("t.csv: row 6, column 'X': '" + cell + "'", problem));
  }
}

TEST_F(CsvTest, MarkersAreMissing) {
  const std::string text = "x,y,z\n1,?,a\n2,-9.0,b\n3,4,\n";
  const std::vector<Field> fields = {FieldOf("x", kInt32), FieldOf("y", kFloat32)};
  const std::string keys = "missing = ['?', '-9']\n";
  EXPECT_THAT(Values<float>(LoadCsv(text, fields, keys), 0, 1), ElementsAre(IsNan(), IsNan(), 4));
  EXPECT_THAT(Values<int32_t>(LoadCsv(text, fields, keys + "drop_missing = true")), ElementsAre(3));
}

TEST_F(CsvTest, ThousandsAreNeverGuessed) {
  for (const char* text : {"x,y\n\"1,234\",0\n", "x\ty\n1,234\t0\n", "x;y\n1,234;0\n",
                           "x;y\n1.000;0\n", "x;y\n1,0;0\n2.000;0\n", "x;y\n1.234,0;0\n"}) {
    for (const DType dtype : {kInt32, kFloat64}) {
      EXPECT_THAT(CsvRefusal(text, X(dtype)), Mentions("row 2", "set decimal")) << text;
    }
  }
  const auto read = [&](const char* text, const char* keys) {
    return Values<double>(LoadCsv(text, X(kFloat64), keys));
  };
  EXPECT_THAT(read("x;y\n1,234;0\n", "decimal = ','"), ElementsAre(1.234));
  EXPECT_THAT(read("x;y\n1,234;0\n-1,234.5;0\n", "decimal = '.'"), ElementsAre(1234, -1234.5));
  EXPECT_THAT(read("x;y\n1,234;0\n0,125;0\n", ""), ElementsAre(1.234, 0.125));
  EXPECT_THAT(read("x,y\n1.234,0\n", ""), ElementsAre(1.234));
  EXPECT_THAT(read("x;y\n12\u00A0500,5;0\n-1 000;0\n1'000'000;0\n", ""),
              ElementsAre(12500.5, -1000, 1e6));
  EXPECT_THAT(CsvRefusal("x;y\n1.5;0\n", X(kFloat64), "decimal = ','"), Mentions("'1.5'"));
}

TEST_F(CsvTest, PointsThatMayGroupThousandsAreRefusedWithAnyDelimiter) {
  for (const char* text :
       {"x\ty\n2.014\t70,5\n986\t81,25\n", "x|y\n2.014|a\n986|b\n", "x\ty\n2.014\ta\n3.500\tb\n",
        "x,y\n2.014,\"70,5\"\n3.500,80\n", "x,y\n2.014,1.250.000\n3.500,0\n",
        "x,y\n2.014,a\n986,b\n", "x\n2.014\n986\n"}) {
    EXPECT_THAT(CsvRefusal(text, X(kFloat64)), Mentions("row 2", "'2.014'", "set decimal")) << text;
    EXPECT_EQ(Values<double>(LoadCsv(text, X(kFloat64), "decimal = ','"))[0], 2014) << text;
  }
  for (const char* text :
       {"x\ty\n2.014\t70.5\n986\t8\n", "x|y\n2.014|a\n0.986|b\n", "x,y\n2.014,a\n3.500,b\n",
        "x\n2.014\n3.500\n", "x,y\n2.014,a\n0,b\n3,c\n-9,d\n"}) {
    EXPECT_EQ(Values<double>(LoadCsv(text, X(kFloat64)))[0], 2.014) << text;
  }
}

TEST_F(CsvTest, ARowOfTotalsShowsByItsArithmetic) {
  const std::string numbered = "id;x;days\n1;41;3\n2;57;8\n3;63;2\n4;38;11\n5;71;6\n";
  const std::string named = "who,x\nAda,41\nBo,57\nCy,63\nDi,38\nEd,71\n";
  for (const std::string& text : std::vector<std::string>{
           numbered + "Jumla;270;30\n", numbered + ";270;30\n;;\n\n", numbered + "Kokku;270;\n",
           numbered + "Kokku;270;30\nKeskmine;54;6\n", numbered + "Total;;\n",
           numbered + "Meðaltal;54;6\n", numbered + "Jumla;270;30\n\"Source:\nward 3\";;\n",
           named + "Jumla,270\n", named + "\"All, 2024\",270", named + "Gesamt:,5\n",
           "x;y\n41;3\n57;8\n63;2\n38;11\n71;6\n270;30\n", "x\n41\n57\n63\n38\n71\n270\n",
           "x;y;z\n0,33;1.200;a\n0,33;900;b\n0,33;-50;c\n1;2;d\n2;3;e\n4,00;2.055;Jumla\n"}) {
    EXPECT_THAT(CsvRefusal(text, X(kFloat64)), Mentions("row 7", "a row of totals")) << text;
  }
  EXPECT_THAT(CsvRefusal(named + "Jumla,270\n", {FieldOf("who", kString)}), Mentions("'Jumla'"));
  const Dataset dropped =
      LoadCsv(numbered + ";270;30\n", {FieldOf("id", kInt32)}, "drop_missing = true");
  EXPECT_THAT(Values<int32_t>(dropped), ElementsAre(1, 2, 3, 4, 5));
}

TEST_F(CsvTest, ALikelyTitleNeedsOnlyRoundNumbersThatAddUp) {
  for (const char* last : {"Total patients,500", "All,500", "Somme,500", "Total (n=3),500",
                           "Total,500\nMean,166.7\nSD,117.2"}) {
    EXPECT_THAT(CsvRefusal(absl::StrCat("y,x\na,120\nb,80\nc,300\n", last), X(kFloat64)),
                Mentions("row 5", "a row of totals"))
        << last;
  }
  for (const char* last : {"Total knee replacement,510", "Somme,570", "Allier,500"})
    EXPECT_NO_THROW(LoadCsv(absl::StrCat("y,x\na,120\nb,80\nc,300\n", last), X(kInt32))) << last;
}

TEST_F(CsvTest, ALastRowThatAddsUpByChanceIsData) {
  for (const char* text :
       {"x\n1\n2\n3\n", "x,y\n1,10\n2,20\n3,30\n", "y,x\na,10\nb,20\nc,30\n", "x\n1\n2\n3\n4\n10\n",
        "x,y\n1,5\n2,6\n3,\n", "y,x\n1,4\n2,4\nA3,4\n", "x\n1\n-1\n1\n1\n-1\n1\n-1\n1\n"}) {
    EXPECT_NO_THROW(LoadCsv(text, X(kInt32))) << text;
  }
  RandomStream random(2);
  for (int table = 0; table < 300; ++table) {
    std::string text = "who,x,y\n";
    for (int row = 0; row < 2 + table % 12; ++row)
      absl::StrAppend(&text, "p", row, ",", random.Below(100), ",", random.Below(3), "\n");
    EXPECT_NO_THROW(LoadCsv(text, X(kInt32))) << text;
  }
}

TEST_F(CsvTest, ABareNaAmongQuotedTextsIsMissing) {
  const auto read = [&](const char* text) {
    return Values<std::string>(LoadCsv(text, X(kString)));
  };
  EXPECT_THAT(read("\"id\",\"x\"\n1,NA\n2,\"II\"\n3,\"NA\"\n"), ElementsAre("", "II", "NA"));
  EXPECT_THAT(read("id;x\n1;NULL\n2;\"II\"\n"), ElementsAre("", "II"));
  EXPECT_THAT(read("\"id\",\"x\"\n1,NA\n2,NA\n"), ElementsAre("", ""));
  EXPECT_THAT(read("\"id\",\"x\"\n1,NA\n2,ZA\n"), ElementsAre("NA", "ZA"));
  EXPECT_THAT(read("id,x\n1,NA\n2,\"Korea, South\"\n"), ElementsAre("NA", "Korea, South"));
}

TEST_F(CsvTest, AByteOrderMarkSettlesTheEncoding) {
  using std::string_view_literals::operator""sv;
  for (const std::string_view text :
       {"\xEF\xBB\xBFx\n\xC3\xBC"sv, "\xFF\xFEx\0\n\0\xFC\0"sv, "\xFE\xFF\0x\0\n\0\xFC"sv,
        "\xFF\xFE\0\0x\0\0\0\n\0\0\0\xFC\0\0\0"sv, "\0\0\xFE\xFF\0\0\0x\0\0\0\n\0\0\0\xFC"sv}) {
    for (const char* keys : {"", "encoding = 'windows-1252'"})
      EXPECT_THAT(Values<std::string>(LoadCsv(text, X(kString), keys)), ElementsAre("\u00FC"));
  }
}

TEST_F(CsvTest, AFloatingFieldReadsTimesAsDays) {
  const char* const text =
      "x\n1970-01-11\n1969-12-31 18:00:00\n2000-01-01T07:00:00.000+01:00\n2 days 06:00:00\n"
      "-1 days +12:00:00\n1 day\n";
  EXPECT_THAT(Values<double>(LoadCsv(text, X(kFloat64))),
              ElementsAre(10, -0.25, 10957.25, 2.25, -0.5, 1));
  for (const char* cell : {"2023-02-30", "01/02/2024", "1.2.24"})
    EXPECT_THAT(CsvRefusal(absl::StrCat("x\n", cell), X(kFloat64)), Mentions("date_format"));
}

TEST_F(CsvTest, RefusesBrokenTables) {
  const std::pair<std::string, std::string> cases[] = {
      {"a,xx,b\n1,2,3\n", "no column 'x'; the columns are 'a', 'xx', 'b'"},
      {"Title\na;b\n1;2\n", "the columns are 'a', 'b'"},
      {"x,y, X\n1,2,3\n", "columns 1 and 3 are both named 'x'"},
      {"x,y\n1,2\n3\n", "row 3 has 1 cell"},
      {"y,x\nTotal,1\na,2\nTOTAL:,3\n\n", "row 4, the last, looks like a row of totals"},
      {"x,y\n1,2\nx,y\n3,4\n", "row 3 repeats the header"},
      {"x,y\n1,5,2\n", "row 2 has 3 cells"},
      {"x,y\n1,a\n2,\"b\n3,c\n", "row 3: a quote"},
      {"x,y\n1,\"a\n2,\"b\"\n3,c\n", "row 2: a quote"},
      {"x,y\n1,\"a", "row 2: a quote"},
      {"\"x,y\n1,2\n", "row 1: a quote"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(CsvRefusal(text, X(kInt32)), Mentions("t.csv", message));
  }
  const std::string packed = Gzip("x\n1\n2\n3\n4\n");
  Write("cut.csv.gz", packed.substr(0, packed.size() - 12));
  EXPECT_THAT(Refusal("files = 'cut.csv.gz'", X(kInt32)), Mentions("cannot unpack"));
}

TEST_F(CsvTest, ConvertsANamedEncoding) {
  const std::string latin = "x\nZ\xFCrich\n";
  const std::string wide = {'\xFF', '\xFE', 'x', 0, '\n', 0, '\xFC', 0};
  EXPECT_THAT(CsvRefusal(latin, X(kString)), Mentions("row 2", "'encoding'"));
  EXPECT_THAT(CsvRefusal(wide.substr(2), X(kString)), Mentions("'encoding'"));
  EXPECT_THAT(Values<std::string>(LoadCsv(latin, X(kString), "encoding = 'windows-1252'")),
              ElementsAre("Z\u00FCrich"));
  EXPECT_THAT(Values<std::string>(LoadCsv(wide, X(kString), "encoding = 'utf-16'")),
              ElementsAre("\u00FC"));
  EXPECT_THAT(CsvRefusal(latin, X(kString), "encoding = 'utf-8'"), Mentions("byte 4"));
  EXPECT_THAT(CsvRefusal(latin, X(kString), "encoding = 'morse'"), Mentions("'morse'"));
}

TEST_F(CsvTest, LongUntidyFilesKeepTheirRowsAndRowNumbers) {
  RandomStream random(1);
  std::string text = "x,note\r\n";
  std::vector<std::string> notes;
  int64_t rows = 1;
  for (int i = 0; i < 50'000; ++i, ++rows) {
    const size_t length = i == 20'000 ? 1'000'000 : random.Below(8);
    notes.push_back(absl::StrCat(i, std::string(length, random.Below(2) == 0 ? '\n' : ',')));
    const std::string trailing(random.Below(3), ',');
    absl::StrAppend(&text, i, ",\"", notes.back(), "\"", trailing, "\r\n");
    if (random.Below(10) == 0) {
      absl::StrAppend(&text, trailing, "\r\n");
      ++rows;
    }
  }
  EXPECT_TRUE(Values<std::string>(LoadCsv(text, {FieldOf("note", kString)})) == notes);
  EXPECT_THAT(CsvRefusal(text + "bad,", X(kInt32)), Mentions(absl::StrCat("row ", rows + 1, ",")));
}

}  // namespace
}  // namespace tributary
