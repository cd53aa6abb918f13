#ifndef TRIBUTARY_DATA_SOURCE_H_
#define TRIBUTARY_DATA_SOURCE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "data/files/file_list.h"
#include "data/files/file_stamp.h"
#include "data/formats/array_table.h"
#include "data/partition/partition.h"
#include "data/table/table.h"

namespace tributary {

// The request for `field`, with the columns or the file that a description gives it.
Request RequestFor(const Description& description, Request::Role role, const Field& field);

// The files of a dataset. Its rows are those that are not dropped, numbered through all files.
class Source {
 public:
  static absl::StatusOr<std::unique_ptr<Source>> Open(const Description& description,
                                                      std::vector<Request> requests);

  // Reads every row into `sink`, once. Then it partitions and splits them.
  absl::StatusOr<Division> Scan(const std::function<absl::Status(const Batch&)>& sink);

  // Whether the rows of one client can be read again without those of the others.
  bool CanReadByClient() const;
  // After Scan. Gives batches that have just these rows. Thread-safe.
  absl::StatusOr<std::vector<Tensors>> ReadAgain(std::span<const int64_t> rows) const;

 private:
  struct File : ClientFile {
    int64_t rows = 0;
    // A dataset of array files has one File, with a stamp for each of them.
    std::vector<FileStamp> stamps;
    // The rows, if they are in memory and there is no file.
    const MemoryTable* table = nullptr;
  };

  Source(Description description, std::vector<Request> requests)
      : description_(std::move(description)),
        requests_(std::move(requests)),
        fields_(requests_.size()) {}

  // Calls `read`, and refuses what it gives unless the file is as it was when the job started.
  static absl::Status WhileUnchanged(const File& file, absl::FunctionRef<absl::Status()> read);

  // What a scan notes of each row. The first four are empty unless the description needs them.
  struct Labels {
    Keys of_partition;
    Keys units;
    Keys ids;
    std::vector<std::string> keys;
    std::vector<int64_t> row_numbers;
  };

  absl::Status OpenArrays();
  // Moves the arrays that the caller did not ask for out of `batch`.
  void TakeLabels(Batch& batch, Labels& labels) const;
  absl::StatusOr<Division> DivideAmongClients(const Labels& labels) const;
  absl::StatusOr<Division> Arrange(const Labels& labels) const;
  RowOrigins OriginsOf(std::span<const int64_t> rows, std::span<const int64_t> row_numbers) const;
  absl::Status ReadFileAgain(const File& file, int64_t first, std::span<const int64_t> rows,
                             std::vector<Tensors>& batches) const;

  const Description description_;
  // The caller's, and then any for the partition, the unit, the id and the key.
  std::vector<Request> requests_;
  const size_t fields_;
  std::vector<File> files_;
  // Where each file's rows end.
  std::vector<int64_t> ends_;
  // For a dataset of array files: those, and where each row is in them if some are dropped.
  std::optional<ArrayTable> arrays_;
  std::vector<int64_t> kept_;
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_SOURCE_H_
