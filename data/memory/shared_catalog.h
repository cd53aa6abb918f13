#ifndef TRIBUTARY_DATA_MEMORY_SHARED_CATALOG_H_
#define TRIBUTARY_DATA_MEMORY_SHARED_CATALOG_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "data/catalog.h"

namespace arrow::io {
class FileOutputStream;
}  // namespace arrow::io

namespace tributary {

// A catalog as other processes of this user and this release can open it. Its rows in memory are
// copied once, into a file that is on no disk and ends with the last process that uses it.
class SharedCatalog {
 public:
  static absl::StatusOr<SharedCatalog> Create(const Catalog& catalog);

  // This is valid while the object exists.
  std::filesystem::path path() const;

  // Maps the rows, so that all who open them share the memory.
  static absl::StatusOr<Catalog> Open(const std::filesystem::path& path);

 private:
  explicit SharedCatalog(std::shared_ptr<arrow::io::FileOutputStream> file)
      : file_(std::move(file)) {}

  std::shared_ptr<arrow::io::FileOutputStream> file_;
};

}  // namespace tributary

#endif  // TRIBUTARY_DATA_MEMORY_SHARED_CATALOG_H_
