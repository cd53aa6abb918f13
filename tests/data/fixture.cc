#include "tests/data/fixture.h"

#include <cstdlib>
#include <fstream>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "data/catalog.h"

namespace tributary {
namespace {

void AppendLittleEndian(std::string& out, uint32_t value, int bytes) {
  for (int i = 0; i < bytes; ++i) out.push_back(static_cast<char>(value >> (8 * i)));
}

uint32_t Crc32(std::string_view bytes) {
  uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320);
  }
  return ~crc;
}

}  // namespace

Field FieldOf(std::string name, DType dtype, const Dims& row) {
  Dims dims = row;
  dims.insert(dims.begin(), kUnknown);
  return {std::move(name), {dtype, dims}};
}

std::string Gzip(std::string_view bytes) {
  std::string out = {'\x1F', '\x8B', 8, 0, 0, 0, 0, 0, 0, 3};
  std::string_view rest = bytes;
  do {
    const std::string_view block = rest.substr(0, 0xFFFF);
    rest.remove_prefix(block.size());
    out.push_back(rest.empty() ? 1 : 0);
    AppendLittleEndian(out, block.size(), 2);
    AppendLittleEndian(out, ~block.size(), 2);
    out.append(block);
  } while (!rest.empty());
  AppendLittleEndian(out, Crc32(bytes), 4);
  AppendLittleEndian(out, bytes.size(), 4);
  return out;
}

std::string RefusalOf(const absl::Status& status) {
  EXPECT_EQ(status.code(), kRefused) << status.message();
  return std::string(status.message());
}

DataTest::DataTest() {
  std::string name = testing::TempDir() + "data-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  folder_ = name;
}

DataTest::~DataTest() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::string DataTest::Write(const std::string& name, std::string_view content) const {
  std::filesystem::create_directories((folder_ / name).parent_path());
  std::ofstream(folder_ / name, std::ios::binary) << content;
  return Path(name);
}

absl::StatusOr<Dataset> DataTest::TryLoad(const std::string& keys,
                                          const std::vector<Field>& fields) const {
  TRIB_ASSIGN_OR_RETURN(const Catalog catalog,
                        Catalog::FromFlags({Write("d.toml", "[d]\n" + keys)}, ""));
  return catalog.Load("d", fields);
}

Dataset DataTest::Load(const std::string& keys, const std::vector<Field>& fields) const {
  absl::StatusOr<Dataset> dataset = TryLoad(keys, fields);
  if (!dataset.ok()) throw std::runtime_error(dataset.status().ToString());
  return *std::move(dataset);
}

std::string DataTest::Refusal(const std::string& keys, const std::vector<Field>& fields) const {
  return RefusalOf(TryLoad(keys, fields).status());
}

Dataset DataTest::LoadCsv(std::string_view text, const std::vector<Field>& fields,
                          const std::string& keys) const {
  Write("t.csv", text);
  return Load("files = 't.csv'\n" + keys, fields);
}

std::string DataTest::CsvRefusal(std::string_view text, const std::vector<Field>& fields,
                                 const std::string& keys) const {
  Write("t.csv", text);
  return Refusal("files = 't.csv'\n" + keys, fields);
}

}  // namespace tributary
