#include "data/source.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/formats/formats.h"
#include "data/memory/memory_table.h"
#include "data/partition/alignment.h"
#include "data/partition/ids.h"
#include "data/partition/rows.h"
#include "data/table/column_names.h"

namespace tributary {
namespace {

using Role = Request::Role;

void AddAll(const Tensor& texts, Keys& keys) {
  for (const std::string& text : texts.values<std::string>()) keys.Add(text);
}

}  // namespace

Request RequestFor(const Description& description, Role role, const Field& field) {
  const auto mapped = description.fields.find(field.name);
  return {role, field,
          mapped == description.fields.end() ? std::vector{field.name} : mapped->second};
}

absl::StatusOr<std::unique_ptr<Source>> Source::Open(const Description& description,
                                                     std::vector<Request> requests) {
  std::unique_ptr<Source> source(new Source(description, std::move(requests)));
  // The partition's column is read apart from any field of the same name, so that clients do not
  // depend on what dtype a program gives it.
  if (const Partition& partition = description.partition; !partition.by.empty()) {
    source->requests_.push_back(RequestFor(
        description, partition.kind == Partition::Kind::kColumn ? Role::kClient : Role::kLabel,
        {partition.by, {DType::kString, {kUnknown}}}));
  }
  if (!description.unit.empty()) {
    source->requests_.push_back(
        RequestFor(description, Role::kLabel, {description.unit, {DType::kString, {kUnknown}}}));
    source->requests_.back().purpose = "the 'unit'";
  }
  if (!description.by.empty()) {
    source->requests_.push_back(
        RequestFor(description, Role::kLabel, {description.by, {DType::kString, {kUnknown}}}));
    source->requests_.back().purpose = "the id in 'by'";
  }
  if (!description.key.empty()) {
    source->requests_.push_back(
        RequestFor(description, Role::kKey, {description.key, {DType::kString, {kUnknown}}}));
    source->requests_.back().purpose = "the 'key'";
  }
  if (description.tables != nullptr) {
    for (const MemoryTable& table : *description.tables)
      source->files_.push_back({{.client = table.client}, 0, {}, &table});
    return source;
  }
  if (description.has_array_files()) {
    TRIB_RETURN_IF_ERROR(source->OpenArrays());
    return source;
  }
  TRIB_ASSIGN_OR_RETURN(const std::vector<ClientFile> files, ListFiles(description));
  for (const ClientFile& file : files) source->files_.push_back({file, 0, {FileStamp(file.path)}});
  return source;
}

absl::Status Source::WhileUnchanged(const File& file, absl::FunctionRef<absl::Status()> read) {
  const absl::Status status = read();
  // A change explains whatever else went wrong.
  for (const FileStamp& stamp : file.stamps) TRIB_RETURN_IF_ERROR(stamp.Check());
  return status;
}

absl::Status Source::OpenArrays() {
  std::vector<std::string> known;
  for (const auto& [name, sources] : description_.fields) {
    if (IsNamedLikeTable(sources.front()) && !HoldsOneArray(sources.front()))
      return Refused(sources.front(), " is a table, so name it in 'files'");
    known.push_back(name);
  }
  for (const Request& request : requests_) {
    if (description_.fields.contains(request.field.name)) continue;
    return Refused("'fields' names no file for '", request.field.name, "', only for ",
                   absl::StrJoin(known, ", "), DidYouMean(request.field.name, known));
  }
  files_.push_back({{.client = "0"}});
  for (const Request& request : requests_)
    files_[0].stamps.emplace_back(description_.folder / request.sources.front());
  TRIB_ASSIGN_OR_RETURN(arrays_, ArrayTable::OfFiles(description_.folder, requests_));
  return absl::OkStatus();
}

void Source::TakeLabels(Batch& batch, Labels& labels) const {
  auto extra = batch.arrays.begin() + fields_;
  if (!description_.partition.by.empty()) AddAll(*extra++, labels.of_partition);
  if (!description_.unit.empty()) AddAll(*extra++, labels.units);
  if (!description_.by.empty()) AddAll(*extra++, labels.ids);
  if (!description_.key.empty())
    std::ranges::copy(extra->values<std::string>(), std::back_inserter(labels.keys));
  std::ranges::copy(batch.row_numbers, std::back_inserter(labels.row_numbers));
  batch.arrays.resize(fields_);
}

absl::StatusOr<Division> Source::Scan(const std::function<absl::Status(const Batch&)>& sink) {
  Labels labels;
  for (File& file : files_) {
    std::vector<std::vector<std::string>> columns;
    const Reading reading{description_, requests_,
                          [&](Batch batch) {
                            file.rows += std::ssize(batch.row_numbers);
                            TakeLabels(batch, labels);
                            batch.file = file.client;
                            columns = batch.columns;
                            return sink(batch);
                          },
                          file.folder_columns};
    TRIB_RETURN_IF_ERROR(WhileUnchanged(file, [&] {
      if (file.table != nullptr) {
        const absl::Status status = ReadMemoryTable(*file.table, reading);
        return files_.size() == 1 ? status : Annotate(status, "client " + file.client);
      }
      return arrays_ ? arrays_->ReadAll(reading) : ReadTableFile(file.path, reading);
    }));
    for (size_t i = 0; i < requests_.size(); ++i) {
      const bool is_first =
          requests_[i].settled.empty() && std::ranges::none_of(columns[i], IsPattern);
      if (is_first && requests_[i].role != Role::kSurvey) requests_[i].settled = columns[i];
    }
    ends_.push_back(file.rows + (ends_.empty() ? 0 : ends_.back()));
  }
  TRIB_ASSIGN_OR_RETURN(Division division, Arrange(labels));
  division.origins = OriginsOf(division.rows, labels.row_numbers);
  if (arrays_ && description_.drop_missing) kept_ = std::move(labels.row_numbers);
  return division;
}

absl::StatusOr<Division> Source::DivideAmongClients(const Labels& labels) const {
  const Partition& partition = description_.partition;
  if (partition.kind == Partition::Kind::kIid && !description_.by.empty())
    return DivideByIds(partition, labels.ids, description_.seed);
  if (partition.kind != Partition::Kind::kFiles)
    return Divide(partition, ends_.back(), labels.of_partition, description_.seed);
  if (!description_.party.empty()) return DivideInOrder({description_.party}, {&ends_.back(), 1});
  std::vector<std::string> clients;
  std::vector<int64_t> sizes;
  for (const File& file : files_) {
    clients.push_back(file.client);
    sizes.push_back(file.rows);
  }
  return DivideInOrder(std::move(clients), sizes);
}

// Partitions the rows, sorts them by their keys, and splits them.
absl::StatusOr<Division> Source::Arrange(const Labels& labels) const {
  const bool has_ids = !description_.by.empty();
  const bool has_key = !description_.key.empty();
  const bool has_unit = !description_.unit.empty();
  if (has_ids) TRIB_RETURN_IF_ERROR(CheckIds(labels.ids, labels.units));
  TRIB_ASSIGN_OR_RETURN(Division division, DivideAmongClients(labels));
  if (has_key) TRIB_RETURN_IF_ERROR(SortByKey(labels.keys, division));
  const bool alike = has_key || !description_.party.empty();
  if (description_.split && has_ids) {
    division = KeepPartOfIds(std::move(division), *description_.split, labels.ids);
  } else if (description_.split && has_unit) {
    TRIB_ASSIGN_OR_RETURN(division.units, GroupByUnit(labels.units, division));
    division = KeepPartOfUnits(division, *description_.split, alike);
  } else if (description_.split) {
    division = KeepPart(std::move(division), *description_.split, alike);
  }
  if (has_key) division.key_digests = DigestKeys(labels.keys, division);
  if (has_unit) {
    TRIB_ASSIGN_OR_RETURN(division.units, GroupByUnit(labels.units, division));
  }
  return division;
}

RowOrigins Source::OriginsOf(std::span<const int64_t> rows,
                             std::span<const int64_t> row_numbers) const {
  std::vector<bool> is_kept(row_numbers.size());
  for (const int64_t row : rows) is_kept[row] = true;
  RowOrigins origins;
  int64_t row = 0;
  for (const File& file : files_) {
    std::vector<RowOrigins::Span> spans;
    for (const int64_t end = row + file.rows; row < end; ++row) {
      if (!is_kept[row]) continue;
      const int64_t index = row_numbers[row] - 1;
      if (spans.empty() || spans.back().second != index) spans.emplace_back(index, index);
      ++spans.back().second;
    }
    for (const FileStamp& stamp : file.stamps) origins.AddFile(stamp.path(), spans);
    if (file.table == nullptr) continue;
    for (const auto& [name, column] : file.table->columns) {
      column.cells() ? origins.AddObject(column.cells(), spans)
                     : origins.AddArray(column.array(), spans);
    }
  }
  return origins;
}

bool Source::CanReadByClient() const {
  if (arrays_) return arrays_->is_row_major();
  return description_.partition.kind == Partition::Kind::kFiles && description_.key.empty() &&
         std::ranges::all_of(files_, IsQuickToRead, &File::path);
}

// `rows` are in order, and the file's own start at `first`.
absl::Status Source::ReadFileAgain(const File& file, int64_t first, std::span<const int64_t> rows,
                                   std::vector<Tensors>& batches) const {
  const auto take = [&](const Batch& batch) {
    const int64_t end = first + std::ssize(batch.row_numbers);
    std::vector<int64_t> inside;
    for (; !rows.empty() && rows.front() < end; rows = rows.subspan(1))
      inside.push_back(rows.front() - first);
    first = end;
    if (!inside.empty()) batches.emplace_back();
    for (size_t i = 0; i < fields_ && !inside.empty(); ++i)
      batches.back().push_back(TakeRows(batch.arrays[i], inside));
    return absl::OkStatus();
  };
  TRIB_RETURN_IF_ERROR(WhileUnchanged(file, [&] {
    return ReadTableFile(file.path, {description_, requests_, take, file.folder_columns});
  }));
  if (rows.empty()) return absl::OkStatus();
  return Refused(file.path.string(), " has changed since the job started");
}

absl::StatusOr<std::vector<Tensors>> Source::ReadAgain(std::span<const int64_t> rows) const {
  std::vector<Tensors> batches;
  if (arrays_) {
    std::vector<int64_t> stored(rows.begin(), rows.end());
    for (int64_t& row : stored) row = kept_.empty() ? row : kept_[row] - 1;
    const Reading reading{description_, std::span(requests_).first(fields_), [&](Batch batch) {
                            batches.push_back(std::move(batch.arrays));
                            return absl::OkStatus();
                          }};
    TRIB_RETURN_IF_ERROR(
        WhileUnchanged(files_[0], [&] { return arrays_->ReadRows(reading, stored); }));
    return batches;
  }
  while (!rows.empty()) {
    const size_t index = std::ranges::upper_bound(ends_, rows.front()) - ends_.begin();
    const size_t count = std::ranges::lower_bound(rows, ends_[index]) - rows.begin();
    const File& file = files_[index];
    TRIB_RETURN_IF_ERROR(ReadFileAgain(file, ends_[index] - file.rows, rows.first(count), batches));
    rows = rows.subspan(count);
  }
  return batches;
}

}  // namespace tributary
