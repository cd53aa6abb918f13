#include "data/formats/array_table.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/strip.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/files/unpack.h"
#include "data/table/column_names.h"

namespace tributary {
namespace {

constexpr int64_t kRunBytes = 8 << 20;

}  // namespace

absl::Status ArrayTable::Add(const std::string& name, std::unique_ptr<ByteSource> bytes) {
  absl::StatusOr<ArrayFile> array = ArrayFile::Open(std::move(bytes));
  if (!array.ok()) return Annotate(array.status(), name);
  if (!arrays_.empty() && array->rows() != arrays_[0].rows())
    return Refused(names_[0], " has ", Count(arrays_[0].rows(), "row"), ", but ", name, " has ",
                   array->rows());
  names_.push_back(name);
  arrays_.push_back(*std::move(array));
  return absl::OkStatus();
}

absl::StatusOr<ArrayTable> ArrayTable::OfFiles(const std::filesystem::path& folder,
                                               std::span<const Request> requests) {
  ArrayTable table;
  for (const Request& request : requests) {
    const std::string& name = request.sources.front();
    if (std::ranges::count(table.names_, name) > 0) continue;
    TRIB_ASSIGN_OR_RETURN(std::unique_ptr<ByteSource> bytes, ByteSource::Open(folder / name));
    TRIB_RETURN_IF_ERROR(table.Add(name, std::move(bytes)));
  }
  return table;
}

absl::StatusOr<ArrayTable> ArrayTable::OfNpz(const std::filesystem::path& path,
                                             std::span<const Request> requests) {
  TRIB_ASSIGN_OR_RETURN(std::vector<ZipMember> members, ReadZip(path));
  std::vector<std::string> names;
  names.reserve(members.size());
  for (const ZipMember& member : members)
    names.emplace_back(absl::StripSuffix(member.name, ".npy"));
  // Arrays that no request names may have another number of rows, as those of a test set do.
  std::set<size_t> wanted;
  for (const Request& request : requests) {
    TRIB_ASSIGN_OR_RETURN(const std::vector<size_t> columns, FindColumns(names, request, 0));
    wanted.insert(columns.begin(), columns.end());
  }
  // If the folders give every column that is read, an array still says how many rows there are.
  if (members.empty()) return Refused("it holds no array");
  if (wanted.empty()) wanted.insert(0);
  ArrayTable table;
  for (const size_t i : wanted)
    TRIB_RETURN_IF_ERROR(
        table.Add(names[i], std::make_unique<ByteSource>(std::move(members[i].bytes))));
  return table;
}

bool ArrayTable::is_row_major() const {
  return std::ranges::all_of(arrays_, &ArrayFile::is_row_major);
}

absl::Status ArrayTable::Read(const Reading& reading, int64_t count,
                              absl::FunctionRef<int64_t(int64_t)> row) const {
  std::vector<std::optional<Dims>> shapes;
  int64_t row_bytes = 0;
  for (const ArrayFile& array : arrays_) {
    shapes.emplace_back(array.row_dims());
    row_bytes += array.row_bytes();
  }
  TableBuilder builder(reading, names_);
  TRIB_RETURN_IF_ERROR(builder.Start(shapes));
  std::vector<std::string> runs(arrays_.size());
  for (int64_t done = 0, length = 0; done < count; done += length) {
    const int64_t first = row(done);
    length = 1;
    while (done + length < count && row(done + length) == first + length &&
           length * row_bytes < kRunBytes)
      ++length;
    for (size_t i = 0; i < arrays_.size(); ++i)
      TRIB_RETURN_IF_ERROR(Annotate(arrays_[i].Read(first, length, runs[i]), names_[i]));
    for (int64_t i = 0; i < length; ++i) {
      TRIB_RETURN_IF_ERROR(builder
                               .AddRow(first + i + 1,
                                       [&](size_t column, CellWriter& writer) {
                                         arrays_[column].Write(
                                             &runs[column][i * arrays_[column].row_bytes()],
                                             writer);
                                       })
                               .status());
    }
  }
  return builder.Finish();
}

absl::Status ArrayTable::ReadAll(const Reading& reading) const {
  return Read(reading, arrays_[0].rows(), [](int64_t i) { return i; });
}

absl::Status ArrayTable::ReadRows(const Reading& reading, std::span<const int64_t> rows) const {
  return Read(reading, std::ssize(rows), [rows](int64_t i) { return rows[i]; });
}

absl::Status ReadNpz(const std::filesystem::path& path, const Reading& reading) {
  const absl::StatusOr<ArrayTable> table = ArrayTable::OfNpz(path, RequestsOfFile(reading));
  return Annotate(table.ok() ? table->ReadAll(reading) : table.status(), path.string());
}

}  // namespace tributary
