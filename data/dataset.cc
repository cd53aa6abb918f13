#include "data/dataset.h"

#include <utility>

#include "data/partition/rows.h"

namespace tributary {

Dataset::Dataset(Reader read, std::vector<std::string> clients, std::vector<int64_t> offsets,
                 bool clients_are_sites)
    : read_(std::move(read)),
      clients_(std::move(clients)),
      offsets_(std::move(offsets)),
      clients_are_sites_(clients_are_sites) {}

Dataset::Reader Dataset::ReaderOf(Tensors columns) {
  return [columns = std::move(columns)](int64_t begin, int64_t end) {
    Tensors rows;
    for (const Tensor& column : columns) rows.push_back(SliceRows(column, begin, end));
    return rows;
  };
}

}  // namespace tributary
