#ifndef TRIBUTARY_DATA_DATASET_H_
#define TRIBUTARY_DATA_DATASET_H_

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "data/partition/origins.h"
#include "data/partition/units.h"
#include "tensor/tensor.h"

namespace tributary {

// An array that a program wants from a dataset. Its first dimension is the row.
struct Field {
  std::string name;
  TensorSpec spec;
};

// Rows, divided among named clients. Immutable and cheap to share between threads.
class Dataset {
 public:
  // Gives a tensor for each field, with the rows from `begin` up to `end`. It throws an Error if
  // they are on a disk that no longer has them.
  using Reader = std::function<Tensors(int64_t begin, int64_t end)>;

  // Rows are ordered by client: client i has those from `offsets[i]` up to `offsets[i + 1]`.
  // `clients` are distinct and sorted by NameLess.
  Dataset(Reader read, std::vector<std::string> clients, std::vector<int64_t> offsets,
          bool clients_are_sites);
  // What only secrets and differential privacy need to know.
  struct Metadata {
    // A digest of each client's keys, if the rows are sorted by a key.
    std::vector<std::string> key_digests;
    // This is false for the weights of a model, which count as one row.
    bool has_rows = true;
    // Each client's units, if the dataset has a `unit`.
    std::vector<Units> units;
    // Whether values in the rows decided which clients there are, or whose a row is.
    bool is_divided_by_values = false;
    // Whether removing one row could move others to another client or another part of a split.
    bool is_divided_at_random = false;
    RowOrigins origins;
  };
  Dataset With(Metadata metadata) && {
    metadata_ = std::move(metadata);
    return std::move(*this);
  }
  // Passes all rows that are read through `convert`.
  Dataset Mapped(std::function<Tensors(Tensors)> convert) && {
    read_ = [read = std::move(read_), convert = std::move(convert)](int64_t begin, int64_t end) {
      return convert(read(begin, end));
    };
    return std::move(*this);
  }
  const Metadata& metadata() const { return metadata_; }

  // Reads columns that are in memory.
  static Reader ReaderOf(Tensors columns);

  const std::vector<std::string>& clients() const { return clients_; }
  // Whether a simulation treats each client as a site of its own, as it does files.
  bool clients_are_sites() const { return clients_are_sites_; }
  const std::vector<int64_t>& offsets() const { return offsets_; }

  Tensors Rows(int64_t client) const { return read_(offsets_[client], offsets_[client + 1]); }
  Tensors AllRows() const { return read_(0, offsets_.back()); }
  // What a client that is absent from this dataset holds.
  Tensors NoRows() const { return read_(0, 0); }

 private:
  Reader read_;
  std::vector<std::string> clients_;
  std::vector<int64_t> offsets_;
  bool clients_are_sites_;
  Metadata metadata_;
};

// Returns the keys of the other datasets in the map `datasets` that share a row with the one at
// `index`.
template <typename Datasets>
std::vector<int> FindOverlapping(const Datasets& datasets, int index) {
  const RowOrigins& own = datasets.at(index).metadata().origins;
  std::vector<int> found;
  for (const auto& [other, dataset] : datasets) {
    if (other != index && own.Overlaps(dataset.metadata().origins)) found.push_back(other);
  }
  return found;
}

}  // namespace tributary

#endif  // TRIBUTARY_DATA_DATASET_H_
