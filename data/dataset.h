#ifndef TRIBUTARY_DATA_DATASET_H_
#define TRIBUTARY_DATA_DATASET_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tensor/tensor.h"

namespace tributary {

// An array that a program wants from a dataset. Its first dimension is the row.
struct Field {
  std::string name;
  TensorSpec spec;
};

// Rows in memory, divided among named clients. Immutable and cheap to share between threads.
class Dataset {
 public:
  // `columns` hold all rows, ordered by client. Client i has those from `offsets[i]` up to
  // `offsets[i + 1]`. `clients` are distinct and sorted by NameLess.
  Dataset(std::vector<Tensor> columns, std::vector<std::string> clients,
          std::vector<int64_t> offsets, bool clients_are_sites);

  const std::vector<std::string>& clients() const { return clients_; }
  // Whether a simulation treats each client as a site of its own, as it does files.
  bool clients_are_sites() const { return clients_are_sites_; }

  const std::vector<Tensor>& columns() const { return columns_; }
  const std::vector<int64_t>& offsets() const { return offsets_; }

  // One tensor for each field, without copying.
  std::vector<Tensor> Rows(int64_t client) const;
  // What a client that is absent from this dataset holds.
  std::vector<Tensor> NoRows() const;

 private:
  std::vector<Tensor> columns_;
  std::vector<std::string> clients_;
  std::vector<int64_t> offsets_;
  bool clients_are_sites_;
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_DATASET_H_
