#include "base/database.h"

#include <sqlite3.h>

#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_replace.h"
#include "base/error.h"
#include "base/files.h"
#include "base/status_macros.h"

namespace tributary {
namespace {

// How long to wait while another process, such as a backup, has the file locked.
constexpr int kBusyMilliseconds = 10'000;

int Bind(sqlite3_stmt* statement, int index, const std::variant<int64_t, std::string_view>& value) {
  if (const int64_t* const integer = std::get_if<int64_t>(&value))
    return sqlite3_bind_int64(statement, index, *integer);
  // A null pointer would bind NULL.
  const std::string_view bytes = std::get<std::string_view>(value);
  return sqlite3_bind_blob64(statement, index, bytes.empty() ? "" : bytes.data(), bytes.size(),
                             SQLITE_STATIC);
}

}  // namespace

struct Database::Connection {
  ~Connection() {
    for (const auto& [sql, statement] : statements) sqlite3_finalize(statement);
    sqlite3_close(handle);
  }

  std::string path;
  sqlite3* handle = nullptr;
  absl::flat_hash_map<const void*, sqlite3_stmt*> statements;  // Keyed by the address of their SQL.
};

int64_t Database::Row::Integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::string_view Database::Row::Bytes(int column) const {
  const auto* const data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::Database(std::unique_ptr<Connection> connection) : connection_(std::move(connection)) {}
Database::Database(Database&&) noexcept = default;
Database& Database::operator=(Database&&) noexcept = default;
Database::~Database() = default;

absl::StatusOr<Database> Database::Open(const std::filesystem::path& path, const Format& format) {
  Database database(std::make_unique<Connection>());
  Connection& connection = *database.connection_;
  connection.path = path.empty() ? ":memory:" : std::filesystem::absolute(path).string();
  if (sqlite3_open(connection.path.c_str(), &connection.handle) != SQLITE_OK)
    return database.Fault();
  sqlite3_busy_timeout(connection.handle, kBusyMilliseconds);
  TRIB_RETURN_IF_ERROR(database.Adopt(format));
  return database;
}

absl::StatusOr<Database> Database::OpenToRead(const std::filesystem::path& path,
                                              const Format& format) {
  Database database(std::make_unique<Connection>());
  Connection& connection = *database.connection_;
  connection.path = std::filesystem::absolute(path).string();
  // A file without a write-ahead log was closed cleanly. SQLite would create a log in order to read
  // it, which fails in a read-only folder.
  const std::string uri = absl::StrCat(
      "file://", absl::StrReplaceAll(connection.path, {{"%", "%25"}, {"?", "%3F"}, {"#", "%23"}}),
      FileExists(connection.path + "-wal") ? "" : "?immutable=1");
  if (sqlite3_open_v2(uri.c_str(), &connection.handle, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI,
                      nullptr) != SQLITE_OK) {
    return database.Fault();
  }
  sqlite3_busy_timeout(connection.handle, kBusyMilliseconds);
  TRIB_RETURN_IF_ERROR(database.CheckFormat(format).status());
  return database;
}

absl::StatusOr<int64_t> Database::CheckFormat(const Format& format) {
  const std::string& path = connection_->path;
  TRIB_ASSIGN_OR_RETURN(const int64_t id, Number("PRAGMA application_id"));
  TRIB_ASSIGN_OR_RETURN(const int64_t version, Number("PRAGMA user_version"));
  TRIB_ASSIGN_OR_RETURN(const int64_t tables, Number("SELECT count(*) FROM sqlite_schema"));
  if (tables > 0 && (id != format.application_id || version < 1))
    return Refused(path, " is not the file that Tributary keeps under that name");
  if (version > format.version) {
    return Refused(path, " has format version ", version, ", and this release reads up to ",
                   format.version, "\nhelp: use a newer release");
  }
  return tables > 0 ? version : 0;
}

absl::Status Database::Adopt(const Format& format) {
  const std::string& path = connection_->path;
  TRIB_ASSIGN_OR_RETURN(const int64_t version, CheckFormat(format));
  TRIB_RETURN_IF_ERROR(RunScript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL"));
  if (version > 0) {
    TRIB_RETURN_IF_ERROR(Query("PRAGMA quick_check(1)", {}, [&](const Row& row) {
      return row.Bytes(0) == "ok" ? absl::OkStatus() : Refused(path, " is damaged: ", row.Bytes(0));
    }));
  }
  if (version == format.version) return absl::OkStatus();
  std::string script = absl::StrCat("PRAGMA application_id = ", format.application_id,
                                    "; PRAGMA user_version = ", format.version, ";");
  for (int64_t from = version; from < format.version; ++from)
    absl::StrAppend(&script, from == 0 ? format.schema : format.migrations[from - 1], ";");
  return Commit([&] { return RunScript(script); });
}

absl::StatusOr<int64_t> Database::Number(const char* sql) {
  int64_t number = 0;
  TRIB_RETURN_IF_ERROR(Query(sql, {}, [&](const Row& row) {
    number = row.Integer(0);
    return absl::OkStatus();
  }));
  return number;
}

absl::Status Database::RunScript(const std::string& sql) {
  return sqlite3_exec(connection_->handle, sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK
             ? absl::OkStatus()
             : Fault();
}

absl::Status Database::Fault() const {
  sqlite3* const handle = connection_->handle;
  const int code = sqlite3_errcode(handle);
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
    return Refused(connection_->path, " is damaged: ", sqlite3_errmsg(handle));
  if (code == SQLITE_TOOBIG)
    return Failed("cannot write ", connection_->path,
                  ": a client's state or a result must be under 1 GB");
  const int cause =
      code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(handle) : 0;
  return Failed("cannot use ", connection_->path, ": ",
                cause != 0 ? std::generic_category().message(cause) : sqlite3_errmsg(handle));
}

absl::Status Database::Run(const char* sql, Parameters parameters) {
  return Query(sql, parameters, [](const Row&) { return absl::OkStatus(); });
}

absl::Status Database::Query(const char* sql, Parameters parameters,
                             absl::FunctionRef<absl::Status(const Row&)> visit) {
  sqlite3_stmt*& cached = connection_->statements[sql];
  if (cached == nullptr &&
      sqlite3_prepare_v2(connection_->handle, sql, -1, &cached, nullptr) != SQLITE_OK) {
    return Fault();
  }
  sqlite3_stmt* const statement = cached;
  const absl::Cleanup reset = [statement] {
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
  };
  int index = 0;
  for (const auto& parameter : parameters) {
    if (Bind(statement, ++index, parameter) != SQLITE_OK) return Fault();
  }
  int code = 0;
  while ((code = sqlite3_step(statement)) == SQLITE_ROW)
    TRIB_RETURN_IF_ERROR(visit(Row(statement)));
  return code == SQLITE_DONE ? absl::OkStatus() : Fault();
}

absl::Status Database::Commit(absl::FunctionRef<absl::Status()> writes) {
  const absl::Cleanup end = [this] {
    if (!sqlite3_get_autocommit(connection_->handle)) Run("ROLLBACK").IgnoreError();
    RunScript("PRAGMA synchronous = NORMAL").IgnoreError();
  };
  TRIB_RETURN_IF_ERROR(RunScript("PRAGMA synchronous = FULL; BEGIN IMMEDIATE"));
  TRIB_RETURN_IF_ERROR(writes());
  return Run("COMMIT");
}

}  // namespace tributary
