#ifndef TRIBUTARY_DATA_PARTITION_ORIGINS_H_
#define TRIBUTARY_DATA_PARTITION_ORIGINS_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tensor/tensor.h"

namespace tributary {

// Says where the rows of a dataset are stored, so that the same rows are recognised under another
// dataset's name. It does not recognise a copy of them.
class RowOrigins {
 public:
  // The rows from the first number up to the second.
  using Span = std::pair<int64_t, int64_t>;

  // Adds rows of a file. Every path and link that leads to the file counts as the same.
  void AddFile(const std::filesystem::path& path, const std::vector<Span>& rows);
  // Adds rows of an array in memory, counted from 0. All views of that memory count as the same.
  void AddArray(const Tensor& array, const std::vector<Span>& rows);
  // The rows of any other column in memory, which is known by its address.
  void AddObject(const void* object, const std::vector<Span>& rows);
  // Adds rows that are stored out of this process's sight. They are known only by `name`.
  void AddNamed(const std::string& name);

  bool Overlaps(const RowOrigins& other) const;

 private:
  std::map<std::string, std::vector<Span>> by_store_;
  // These keep their addresses from being used for other rows.
  Tensors arrays_;
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_PARTITION_ORIGINS_H_
