#ifndef TRIBUTARY_RUNTIME_STORE_RUN_DATABASE_H_
#define TRIBUTARY_RUNTIME_STORE_RUN_DATABASE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/cord.h"
#include "base/database.h"
#include "runtime/store/checkpoint.h"

namespace tributary {

struct StoredClient {
  int64_t place;
  std::string name;
  int64_t version;
  absl::Cord state;  // A safetensors file, which is empty if a site has the state.
};

struct RoundLine {
  int64_t round;
  std::string text;
};

struct JobEvent {
  // The numbers are stored, and are those of proto/jobs.proto.
  enum class Kind { kResult = 1, kPrint = 2, kNotice = 3 };

  int64_t sequence;
  Kind kind;
  std::string text;
};

// Returns the states of `clients` as one clients.safetensors, which is empty if sites have them
// all.
absl::StatusOr<absl::Cord> JoinClients(std::vector<StoredClient> clients);

// The run.sqlite of a run's folder: its checkpoint, its clients' states and its events. What does
// not match its checksum is refused. One thread at a time may use it.
class RunDatabase {
 public:
  // This makes the file if the folder has none.
  static absl::StatusOr<RunDatabase> Open(const std::filesystem::path& folder);
  // This changes nothing, and sees one commit however many follow while it is open.
  static absl::StatusOr<RunDatabase> OpenToRead(const std::filesystem::path& folder);

  // Returns a number above that of every earlier call.
  absl::StatusOr<int64_t> BeginEpoch();

  absl::StatusOr<std::optional<Checkpoint>> ReadCheckpoint();
  absl::StatusOr<std::vector<StoredClient>> ReadClients();
  // The results, each with a newline.
  absl::StatusOr<absl::Cord> Lines();
  absl::StatusOr<std::string> LastLine();

  // Stores all of these or none. With `repeats_round`, the checkpoint's round loses its earlier
  // line.
  absl::Status Commit(const Checkpoint& checkpoint, std::span<const StoredClient> clients,
                      std::span<const RoundLine> lines, bool repeats_round);

  // Adds a printed line or a notice. Old ones are deleted, but the latest 16 MB always stay.
  absl::Status AddMessage(JobEvent::Kind kind, std::string_view text);
  // Returns them in order, and only the next few if there are many.
  absl::StatusOr<std::vector<JobEvent>> EventsAfter(int64_t sequence);
  absl::StatusOr<int64_t> LastSequence();

 private:
  RunDatabase(Database database, std::filesystem::path file)
      : database_(std::move(database)), file_(std::move(file)) {}

  absl::StatusOr<int64_t> Number(const char* sql);
  absl::Status Damaged(std::string_view fault) const;

  Database database_;
  std::filesystem::path file_;
  int64_t last_sequence_ = 0;
  // Once the messages after `oldest_kept_` have enough bytes, those before it are deleted.
  int64_t oldest_kept_ = 0;
  int64_t message_bytes_ = 0;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_STORE_RUN_DATABASE_H_
