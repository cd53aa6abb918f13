#ifndef TRIBUTARY_BASE_DATABASE_H_
#define TRIBUTARY_BASE_DATABASE_H_

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

struct sqlite3;
struct sqlite3_stmt;

namespace tributary {

// A SQLite file of one of our formats. Every failure names the file and the cause. One thread at a
// time may use it.
class Database {
 public:
  struct Format {
    int application_id;  // Distinguishes our formats from each other and from other SQLite files.
    int version;
    const char* schema;  // It creates version 1.
    // One script for each later version, which makes that version from the one before it.
    std::span<const char* const> migrations = {};
  };

  // Text is stored as a blob, since it need not be UTF-8.
  using Parameters = std::initializer_list<std::variant<int64_t, std::string_view>>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

    int64_t Integer(int column) const;
    // The bytes are valid until the query moves to the next row.
    std::string_view Bytes(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  // Opens the file, and creates it if it is missing. An empty path gives a database in memory.
  // Refuses a file that is damaged, of another format or of a newer version, and migrates one of an
  // older version.
  static absl::StatusOr<Database> Open(const std::filesystem::path& path, const Format& format);
  // Opens the file without changing it, so it may be read-only or in use by another process.
  // Refuses the same formats and versions as Open, but does not search the file for damage.
  static absl::StatusOr<Database> OpenToRead(const std::filesystem::path& path,
                                             const Format& format);

  Database(Database&&) noexcept;
  Database& operator=(Database&&) noexcept;
  ~Database();

  // Runs `sql`, which must be one statement with static storage. A write outside Commit survives a
  // crash of this process, but may not survive a crash of the machine.
  absl::Status Run(const char* sql, Parameters parameters = {});
  absl::Status Query(const char* sql, Parameters parameters,
                     absl::FunctionRef<absl::Status(const Row&)> visit);

  // Runs `writes` in one transaction. If the result is OK, all of its changes are on the disk.
  // Otherwise none of them is.
  absl::Status Commit(absl::FunctionRef<absl::Status()> writes);

 private:
  struct Connection;

  explicit Database(std::unique_ptr<Connection> connection);

  // Checks the file's format, and returns its version, or 0 if it has no table yet.
  absl::StatusOr<int64_t> CheckFormat(const Format& format);
  absl::Status Adopt(const Format& format);
  absl::StatusOr<int64_t> Number(const char* sql);
  absl::Status RunScript(const std::string& sql);
  absl::Status Fault() const;

  std::unique_ptr<Connection> connection_;
};

}  // namespace tributary

#endif  // TRIBUTARY_BASE_DATABASE_H_
