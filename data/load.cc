#include "data/load.h"

#include <cmath>
#include <string>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/status_macros.h"
#include "data/file_list.h"
#include "data/formats.h"
#include "data/table.h"

namespace tributary {
namespace {

using Role = Request::Role;

// All rows in file order: one array for each request.
struct Contents {
  std::vector<Tensor> arrays;
  std::vector<std::string> file_clients;
  std::vector<int64_t> file_rows;
};

absl::Status CheckReadable(const Field& field) {
  if (field.spec.is_scalar()) {
    return Refused("field '", field.name, "' is the scalar ", field.spec,
                   ", but a field needs a first dimension for the rows");
  }
  if (field.spec.ragged_depth > 0 || field.spec.secret) {
    return Refused("field '", field.name, "' is ", field.spec, ", but files give plain arrays");
  }
  return absl::OkStatus();
}

// The partition's column comes last. It is read apart from any field of the same name, so that
// clients do not depend on what dtype a program gives it.
absl::StatusOr<std::vector<Request>> Requests(const Description& description,
                                              const std::vector<Field>& fields) {
  if (fields.empty()) return Refused("the program asks for no field");
  std::vector<Request> requests;
  const auto add = [&](Role role, const Field& field) {
    const auto mapped = description.fields.find(field.name);
    requests.push_back(
        {role, field,
         mapped == description.fields.end() ? std::vector{field.name} : mapped->second});
  };
  for (const Field& field : fields) {
    TRIB_RETURN_IF_ERROR(CheckReadable(field));
    add(Role::kField, field);
  }
  const Partition& partition = description.partition;
  if (!partition.by.empty()) {
    add(partition.kind == Partition::Kind::kColumn ? Role::kClient : Role::kLabel,
        {partition.by, {DType::kString, {kUnknown}}});
  }
  return requests;
}

absl::StatusOr<Contents> ReadTables(const Description& description, std::vector<Request> requests) {
  TRIB_ASSIGN_OR_RETURN(const std::vector<ClientFile> files,
                        ListFiles(description.folder, description.files));
  Contents contents;
  std::vector<std::vector<Tensor>> parts(requests.size());
  for (const ClientFile& file : files) {
    TRIB_ASSIGN_OR_RETURN(Table table, ReadTableFile(file.path, description, requests));
    contents.file_clients.push_back(file.client);
    contents.file_rows.push_back(table.arrays.front().dims()[0]);
    for (size_t i = 0; i < requests.size(); ++i) {
      parts[i].push_back(std::move(table.arrays[i]));
      requests[i].settled = std::move(table.columns[i]);
    }
  }
  for (std::vector<Tensor>& part : parts) {
    contents.arrays.push_back(JoinRows(part));
    part.clear();
  }
  return contents;
}

void DropRowsWithNan(std::vector<Tensor>& arrays) {
  std::vector<bool> dropped(arrays.front().dims()[0]);
  for (const Tensor& array : arrays) {
    VisitDType(array.dtype(), [&]<typename T>() {
      if constexpr (std::is_floating_point_v<T>) {
        const int64_t width = Product(std::span(array.dims()).subspan(1));
        for (int64_t i = 0; i < array.size(); ++i) {
          if (std::isnan(array.data<T>()[i])) dropped[i / width] = true;
        }
      }
    });
  }
  std::vector<int64_t> kept;
  for (size_t row = 0; row < dropped.size(); ++row) {
    if (!dropped[row]) kept.push_back(row);
  }
  for (Tensor& array : arrays) array = TakeRows(array, kept);
}

absl::StatusOr<Tensor> KeysOf(const Tensor& numbers, const Request& request) {
  Tensor keys = Tensor::Allocate({DType::kString, numbers.dims()});
  for (int64_t row = 0; row < numbers.size(); ++row) {
    const double value = numbers.data<double>()[row];
    if (!std::isnan(value)) {
      keys.mutable_data<std::string>()[row] = LabelText(value);
    } else if (request.role == Role::kClient) {
      return Refused(request.sources.front(), ": row ", row + 1,
                     " is NaN, so it has no client; drop_missing = true leaves such rows out");
    }
  }
  return keys;
}

absl::StatusOr<Contents> ReadArrays(const Description& description,
                                    const std::vector<Request>& requests) {
  std::vector<Tensor> arrays;
  for (const Request& request : requests) {
    Field field = request.field;
    if (!description.fields.contains(field.name)) {
      std::vector<std::string> known;
      known.reserve(description.fields.size());
      for (const auto& [name, sources] : description.fields) known.push_back(name);
      return Refused("'fields' names no file for '", field.name, "', only for ",
                     absl::StrJoin(known, ", "), DidYouMean(field.name, known));
    }
    if (request.role != Role::kField) field.spec.dtype = DType::kFloat64;
    TRIB_ASSIGN_OR_RETURN(arrays.emplace_back(),
                          ReadArrayFile(description.folder / request.sources.front(), field));
    if (arrays.back().dims()[0] != arrays.front().dims()[0]) {
      return Refused(requests.front().sources.front(), " has ",
                     Count(arrays.front().dims()[0], "row"), ", but ", request.sources.front(),
                     " has ", arrays.back().dims()[0]);
    }
  }
  if (description.drop_missing) DropRowsWithNan(arrays);
  if (requests.back().role != Role::kField) {
    TRIB_ASSIGN_OR_RETURN(arrays.back(), KeysOf(arrays.back(), requests.back()));
  }
  const int64_t rows = arrays.front().dims()[0];
  return Contents{std::move(arrays), {"0"}, {rows}};
}

Division DivideContents(const Description& description, const Contents& contents) {
  const Partition& partition = description.partition;
  if (partition.kind == Partition::Kind::kFiles) {
    return DivideInOrder(contents.file_clients, contents.file_rows);
  }
  std::span<const std::string> keys;
  if (!partition.by.empty()) keys = contents.arrays.back().values<std::string>();
  return Divide(partition, contents.arrays.front().dims()[0], keys, description.seed);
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

}  // namespace

absl::StatusOr<Dataset> LoadDataset(const Description& description,
                                    const std::vector<Field>& fields) {
  TRIB_ASSIGN_OR_RETURN(const std::vector<Request> requests, Requests(description, fields));
  TRIB_ASSIGN_OR_RETURN(Contents contents, description.files.empty()
                                               ? ReadArrays(description, requests)
                                               : ReadTables(description, requests));
  Division division = DivideContents(description, contents);
  if (description.split) division = KeepPart(std::move(division), *description.split);
  contents.arrays.resize(fields.size());
  for (size_t i = 0; i < fields.size(); ++i) {
    TRIB_RETURN_IF_ERROR(CheckRowCounts(fields[i], division));
    contents.arrays[i] = TakeRows(contents.arrays[i], division.rows);
  }
  return Dataset(std::move(contents.arrays), std::move(division.clients),
                 std::move(division.offsets),
                 description.partition.kind == Partition::Kind::kFiles);
}

}  // namespace tributary
