#include "data/load.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/partition/rows.h"
#include "data/partition/spill.h"
#include "data/source.h"

namespace tributary {
namespace {

absl::Status CheckReadable(const Field& field) {
  const TensorSpec& spec = field.spec;
  if (spec.is_scalar()) {
    return Refused("field '", field.name, "' is the scalar ", spec,
                   ", but a field needs a first dimension for the rows");
  }
  const bool has_plain_items =
      spec.ragged_depth == 0 ||
      (spec.ragged_depth == 1 && Product(std::span(spec.dims).subspan(2)) > 0);
  if (has_plain_items && !spec.secret) return absl::OkStatus();
  return Refused("field '", field.name, "' is ", spec,
                 ", but files give arrays, or ragged rows whose other dimensions are fixed");
}

absl::Status CheckRowCounts(const Field& field, const Division& division) {
  if (field.spec.dims[0] == kUnknown) return absl::OkStatus();
  for (size_t client = 0; client < division.clients.size(); ++client) {
    const int64_t rows = division.offsets[client + 1] - division.offsets[client];
    if (rows != field.spec.dims[0]) {
      return Refused("field '", field.name, "' is ", field.spec, ", but client '",
                     division.clients[client], "' has ", Count(rows, "row"),
                     "; a first dimension of None takes any number");
    }
  }
  return absl::OkStatus();
}

bool AreNeighbours(std::span<const int64_t> rows) {
  return std::ranges::adjacent_find(rows, [](int64_t a, int64_t b) { return b != a + 1; }) ==
         rows.end();
}

bool HasClientsInOnePiece(const Division& division) {
  for (size_t client = 0; client < division.clients.size(); ++client) {
    const int64_t begin = division.offsets[client];
    if (!AreNeighbours(
            std::span(division.rows).subspan(begin, division.offsets[client + 1] - begin)))
      return false;
  }
  return true;
}

// Frees each part as soon as it is copied.
Tensor JoinField(std::vector<Tensors>& batches, size_t field) {
  Tensors parts;
  for (Tensors& batch : batches) parts.push_back(std::move(batch[field]));
  return JoinRows(parts);
}

// Takes `rows`, which count through all of `parts`. It copies nothing if they are neighbours in
// one.
Tensor TakeFromParts(const Tensors& parts, std::span<const int64_t> ends,
                     std::span<const int64_t> rows) {
  Tensors taken;
  while (!rows.empty()) {
    const size_t part = std::ranges::upper_bound(ends, rows[0]) - ends.begin();
    const int64_t first = ends[part] - parts[part].dims()[0];
    std::vector<int64_t> inside;
    for (; !rows.empty() && rows[0] >= first && rows[0] < ends[part]; rows = rows.subspan(1))
      inside.push_back(rows[0] - first);
    taken.push_back(AreNeighbours(inside) ? SliceRows(parts[part], inside[0], inside.back() + 1)
                                          : TakeRows(parts[part], inside));
  }
  return JoinRows(taken);
}

// Keeps the rows of a scan: in memory while they fit, and else where they can be read from again.
class Keeper {
 public:
  Keeper(std::unique_ptr<Source> source, std::vector<Field> fields, int64_t memory)
      : source_(std::move(source)), fields_(std::move(fields)), room_(memory) {}

  absl::StatusOr<Division> Scan() {
    return source_->Scan([this](const Batch& batch) { return Add(batch); });
  }

  int64_t bytes() const { return bytes_; }
  bool is_in_memory() const { return bytes_ <= room_; }

  // Of a keeper that is in memory, once.
  Tensors Release(std::span<const int64_t> rows) {
    Tensors columns = empty_;
    for (size_t i = 0; i < fields_.size() && !batches_.empty(); ++i)
      columns[i] = TakeRows(JoinField(batches_, i), rows);
    return columns;
  }

  // Of a keeper that is in memory, once. The result picks `rows` out only when they are read.
  Dataset::Reader ReleaseInPlace(std::vector<int64_t> rows) {
    std::vector<Tensors> parts(fields_.size());
    std::vector<int64_t> ends;
    for (const Tensors& batch : std::exchange(batches_, {})) {
      ends.push_back((ends.empty() ? 0 : ends.back()) + batch[0].dims()[0]);
      for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(batch[i]);
    }
    const auto kept = std::make_shared<
        const std::tuple<std::vector<Tensors>, std::vector<int64_t>, std::vector<int64_t>>>(
        std::move(parts), std::move(ends), std::move(rows));
    return [kept, empty = empty_](int64_t begin, int64_t end) {
      const auto& [parts, ends, rows] = *kept;
      Tensors columns = empty;
      for (size_t i = 0; i < parts.size() && begin < end; ++i)
        columns[i] = TakeFromParts(parts[i], ends, std::span(rows).subspan(begin, end - begin));
      return columns;
    };
  }

  absl::StatusOr<Tensors> ReadAgain(std::span<const int64_t> rows) const {
    if (rows.empty()) return empty_;
    if (spill_) return spill_->Take(rows);
    TRIB_ASSIGN_OR_RETURN(std::vector<Tensors> batches, source_->ReadAgain(rows));
    Tensors columns;
    for (size_t i = 0; i < fields_.size(); ++i) {
      for (const Tensors& batch : batches) TRIB_RETURN_IF_ERROR(CheckShape(batch[i], i));
      columns.push_back(JoinField(batches, i));
      if (columns[i].dims()[0] != rows.size())
        return Refused("its files have changed since the job started");
    }
    return columns;
  }

 private:
  absl::Status CheckShape(const Tensor& array, size_t field) const {
    const auto row = [](const Tensor& x) { return Dims(x.dims().begin() + 1, x.dims().end()); };
    if (row(array) == row(empty_[field])) return absl::OkStatus();
    return Refused("a row of field '", fields_[field].name, "' is ", ToString(row(array)),
                   " here, but ", ToString(row(empty_[field])), " in the files before");
  }

  absl::Status Add(const Batch& batch) {
    if (!has_rows_) {
      empty_.clear();
      for (const Tensor& array : batch.arrays) empty_.push_back(TakeRows(array, {}));
    }
    if (batch.row_numbers.empty()) return absl::OkStatus();
    has_rows_ = true;
    for (size_t i = 0; i < fields_.size(); ++i) {
      TRIB_RETURN_IF_ERROR(CheckShape(batch.arrays[i], i));
      bytes_ += BytesOf(batch.arrays[i]);
    }
    batches_.push_back(batch.arrays);
    if (is_in_memory()) return absl::OkStatus();
    const std::vector<Tensors> leaving = std::exchange(batches_, {});
    if (!spill_ && source_->CanReadByClient()) return absl::OkStatus();
    if (!spill_) {
      TRIB_ASSIGN_OR_RETURN(std::unique_ptr<ByteSource> file, ByteSource::Scratch());
      spill_.emplace(std::move(file));
    }
    for (const Tensors& each : leaving) TRIB_RETURN_IF_ERROR(spill_->Append(each));
    return absl::OkStatus();
  }

  const std::unique_ptr<Source> source_;
  const std::vector<Field> fields_;
  const int64_t room_;
  int64_t bytes_ = 0;
  bool has_rows_ = false;
  Tensors empty_;
  std::vector<Tensors> batches_;
  std::optional<Spill> spill_;
};

absl::StatusOr<std::unique_ptr<Source>> OpenSource(const Description& description,
                                                   const std::vector<Field>& fields) {
  if (fields.empty()) return Refused("the program asks for no field");
  std::vector<Request> requests;
  for (const Field& field : fields) {
    TRIB_RETURN_IF_ERROR(CheckReadable(field));
    requests.push_back(RequestFor(description, Request::Role::kField, field));
  }
  return Source::Open(description, std::move(requests));
}

}  // namespace

absl::StatusOr<std::vector<int64_t>> KeptRows(const Description& description,
                                              const std::vector<Field>& fields) {
  TRIB_ASSIGN_OR_RETURN(const std::unique_ptr<Source> source, OpenSource(description, fields));
  std::vector<int64_t> rows;
  const auto keep = [&rows](const Batch& batch) {
    rows.insert(rows.end(), batch.row_numbers.begin(), batch.row_numbers.end());
    return absl::OkStatus();
  };
  TRIB_RETURN_IF_ERROR(source->Scan(keep).status());
  return rows;
}

bool DropAlike(const Description& a, const std::vector<Field>& of_a, const Description& b,
               const std::vector<Field>& of_b) {
  // NA is a missing number, but it may be a text.
  const auto columns = [](const Description& description, const std::vector<Field>& fields) {
    std::set<std::pair<std::string, bool>> read;
    for (const Field& field : fields) {
      const Request request = RequestFor(description, Request::Role::kField, field);
      for (const std::string& source : request.sources)
        read.emplace(source, field.spec.dtype == DType::kString);
    }
    return read;
  };
  return a.dialect.missing == b.dialect.missing && a.dialect.recode == b.dialect.recode &&
         columns(a, of_a) == columns(b, of_b);
}

absl::StatusOr<Dataset> LoadDataset(const Description& description,
                                    const std::vector<Field>& fields) {
  TRIB_ASSIGN_OR_RETURN(std::unique_ptr<Source> source, OpenSource(description, fields));
  // Rows that came from memory never go to the disk.
  const int64_t room = description.tables != nullptr ? INT64_MAX : description.memory;
  const auto keeper = std::make_shared<Keeper>(std::move(source), fields, room);
  TRIB_ASSIGN_OR_RETURN(Division division, keeper->Scan());
  for (const Field& field : fields) TRIB_RETURN_IF_ERROR(CheckRowCounts(field, division));
  Dataset::Reader read;
  // The caller's rows are copied only if they are few, and scattered among those of other clients.
  if (description.tables &&
      (keeper->bytes() > description.memory || HasClientsInOnePiece(division))) {
    read = keeper->ReleaseInPlace(std::move(division.rows));
  } else if (keeper->is_in_memory()) {
    read = Dataset::ReaderOf(keeper->Release(division.rows));
  } else {
    const auto order = std::make_shared<const std::vector<int64_t>>(std::move(division.rows));
    read = [keeper, order, name = description.name](int64_t begin, int64_t end) {
      absl::StatusOr<Tensors> rows =
          keeper->ReadAgain(std::span(*order).subspan(begin, end - begin));
      if (!rows.ok()) throw Error("data", "dataset '", name, "': ", rows.status().message());
      return *std::move(rows);
    };
  }
  return Dataset(std::move(read), std::move(division.clients), std::move(division.offsets),
                 description.partition.kind == Partition::Kind::kFiles)
      .With({.key_digests = std::move(division.key_digests),
             .units = std::move(division.units),
             .is_divided_by_values = !description.partition.by.empty(),
             .is_divided_at_random = description.is_divided_at_random(),
             .origins = std::move(division.origins)});
}

}  // namespace tributary
