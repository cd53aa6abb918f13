#ifndef TRIBUTARY_BASE_DATABASE_H_
#define TRIBUTARY_BASE_DATABASE_H_

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <memory>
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
    int application_id;  // Tells our formats apart, and from anything else.
    int version;
    const char* schema;
  };

  // Text is stored as a blob, since it need not be UTF-8.
  using Parameters = std::initializer_list<std::variant<int64_t, std::string_view>>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

    int64_t Integer(int column) const;
    // Valid until the next row.
    std::string_view Bytes(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  // Makes the file if there is none; an empty path stays in memory. Refuses a file that is damaged,
  // of another format or of a newer version.
  static absl::StatusOr<Database> Open(const std::filesystem::path& path, const Format& format);
  // Changes nothing, so the file may be read-only or in use by another process. It refuses what
  // Open does, but does not search the file for damage.
  static absl::StatusOr<Database> OpenToRead(const std::filesystem::path& path,
                                             const Format& format);

  Database(Database&&) noexcept;
  Database& operator=(Database&&) noexcept;
  ~Database();

  // `sql` is one statement with static storage. Outside Commit, a write survives the end of this
  // process but perhaps not that of the machine.
  absl::Status Run(const char* sql, Parameters parameters = {});
  absl::Status Query(const char* sql, Parameters parameters,
                     absl::FunctionRef<absl::Status(const Row&)> visit);

  // All that `writes` does is on the disk when this returns OK, and none of it otherwise.
  absl::Status Commit(absl::FunctionRef<absl::Status()> writes);

 private:
  struct Connection;

  explicit Database(std::unique_ptr<Connection> connection);

  // Says whether the file has any table yet.
  absl::StatusOr<bool> CheckFormat(const Format& format);
  absl::Status Adopt(const Format& format);
  absl::StatusOr<int64_t> Number(const char* sql);
  absl::Status RunScript(const std::string& sql);
  absl::Status Fault() const;

  std::unique_ptr<Connection> connection_;
};

}  // namespace tributary

#endif  // TRIBUTARY_BASE_DATABASE_H_
