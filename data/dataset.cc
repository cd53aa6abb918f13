#include "data/dataset.h"

#include <utility>

namespace tributary {
namespace {

std::vector<Tensor> Slice(const std::vector<Tensor>& columns, int64_t begin, int64_t end) {
  std::vector<Tensor> rows;
  rows.reserve(columns.size());
  for (const Tensor& column : columns) rows.push_back(column.Rows(begin, end));
  return rows;
}

}  // namespace

Dataset::Dataset(std::vector<Tensor> columns, std::vector<std::string> clients,
                 std::vector<int64_t> offsets, bool clients_are_sites)
    : columns_(std::move(columns)),
      clients_(std::move(clients)),
      offsets_(std::move(offsets)),
      clients_are_sites_(clients_are_sites) {}

std::vector<Tensor> Dataset::Rows(int64_t client) const {
  return Slice(columns_, offsets_[client], offsets_[client + 1]);
}

std::vector<Tensor> Dataset::NoRows() const { return Slice(columns_, 0, 0); }

}  // namespace tributary
