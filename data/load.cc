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

// Frees each part as soon as it is copied.
Tensor JoinField(std::vector<Tensors>& batches, size_t field) {
  Tensors parts;
  for (Tensors& batch : batches) parts.push_back(std::move(batch[field]));
  return JoinRows(parts);
}

// Keeps the rows of a scan: in memory while they fit, and else where they can be read from again.
class Keeper {
 public:
  Keeper(std::unique_ptr<Source> source, std::vector<Field> fields, int64_t memory)
      : source_(std::move(source)), fields_(std::move(fields)), room_(memory) {}

  absl::StatusOr<Division> Scan() {
    return source_->Scan([this](const Batch& batch) { return Add(batch); });
  }

  bool is_in_memory() const { return room_ >= 0; }

  // Of a keeper that is in memory, once.
  Tensors Release(std::span<const int64_t> rows) {
    Tensors columns = empty_;
    for (size_t i = 0; i < fields_.size() && !batches_.empty(); ++i)
      columns[i] = TakeRows(JoinField(batches_, i), rows);
    return columns;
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
      room_ -= BytesOf(batch.arrays[i]);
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
  int64_t room_;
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
  return a.dialect.missing == b.dialect.missing && columns(a, of_a) == columns(b, of_b);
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
  if (keeper->is_in_memory()) {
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
