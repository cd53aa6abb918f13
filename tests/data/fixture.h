#ifndef TRIBUTARY_TESTS_DATA_FIXTURE_H_
#define TRIBUTARY_TESTS_DATA_FIXTURE_H_

#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "data/dataset.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tributary {

// A field with any number of rows, each of the shape `row`.
Field FieldOf(std::string name, DType dtype, const Dims& row = {});

// A gzip file of stored blocks (RFC 1951 and 1952), made without the library that reads it.
std::string Gzip(std::string_view bytes);

// The message of a refusal. Any other status fails the test.
std::string RefusalOf(const absl::Status& status);

template <typename... Parts>
auto Mentions(const Parts&... parts) {
  return testing::AllOf(testing::HasSubstr(parts)...);
}

template <typename T>
std::vector<T> Values(const Dataset& dataset, int64_t client = 0, int field = 0) {
  const Tensor tensor = dataset.Rows(client).at(field);
  if (tensor.dtype() != DTypeOf<T>()) throw std::logic_error("the field has another dtype");
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

// Gives each test an empty folder.
class DataTest : public testing::Test {
 protected:
  DataTest();
  ~DataTest() override;

  std::string Path(const std::string& name) const { return (folder_ / name).string(); }
  // Returns the file's path.
  std::string Write(const std::string& name, std::string_view content) const;

  // The dataset [d] of d.toml, which has these `keys`. Load ends the test if it is refused.
  absl::StatusOr<Dataset> TryLoad(const std::string& keys, const std::vector<Field>& fields) const;
  Dataset Load(const std::string& keys, const std::vector<Field>& fields) const;
  std::string Refusal(const std::string& keys, const std::vector<Field>& fields) const;

  // The same for a dataset of one file, t.csv.
  Dataset LoadCsv(std::string_view text, const std::vector<Field>& fields,
                  const std::string& keys = "") const;
  std::string CsvRefusal(std::string_view text, const std::vector<Field>& fields,
                         const std::string& keys = "") const;

 private:
  std::filesystem::path folder_;
};

}  // namespace tributary

#endif  // TRIBUTARY_TESTS_DATA_FIXTURE_H_
