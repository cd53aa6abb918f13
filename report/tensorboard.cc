#include "report/tensorboard.h"

#include <bit>
#include <fstream>
#include <map>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "proto/tensorboard.pb.h"
#include "report/record.h"
#include "runtime/store/run_files.h"

namespace tributary::report {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename Integer>
std::string BytesOf(Integer value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// TensorFlow's records mask each checksum in this way.
std::string WithChecksum(const std::string& bytes) {
  constexpr uint32_t kMaskDelta = 0xa282ead8;
  return bytes +
         BytesOf(std::rotr(static_cast<uint32_t>(absl::ComputeCrc32c(bytes)), 15) + kMaskDelta);
}

std::string Framed(const tensorboard::Event& event) {
  const std::string bytes = event.SerializeAsString();
  return WithChecksum(BytesOf<uint64_t>(bytes.size())) + WithChecksum(bytes);
}

// A line has no time of day, so the last round is taken to have ended now.
absl::StatusOr<std::string> Events(const std::filesystem::path& folder, std::string lines) {
  TRIB_ASSIGN_OR_RETURN(const Record record, Record::Parse(folder.string(), {std::move(lines)}));
  std::map<double, tensorboard::Event> by_round;
  for (const auto& [path, curve] : record.curves) {
    for (const auto& [round, value] : curve) {
      tensorboard::Summary::Value& scalar = *by_round[round].mutable_summary()->add_value();
      // TensorBoard groups charts by what comes before a slash.
      scalar.set_tag(absl::StrReplaceAll(path, {{".", "/"}}));
      scalar.set_simple_value(static_cast<float>(value));
    }
  }
  const double now = absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch());
  std::string events;
  for (auto& [round, event] : by_round) {
    event.set_step(static_cast<int64_t>(round));
    event.set_wall_time(now -
                        (record.costs.rbegin()->second.seconds - record.costs.at(round).seconds));
    events += Framed(event);
  }
  return events;
}

}  // namespace

absl::Status WriteEvents(const std::filesystem::path& folder) {
  tensorboard::Event first;
  first.set_file_version("brain.Event:2");
  first.set_wall_time(absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch()));
  TRIB_ASSIGN_OR_RETURN(const std::string events,
                        Events(folder, ReadFile(folder / run_files::kLines).value_or("")));
  return ReplaceFile(folder / run_files::kEvents, absl::Cord(Framed(first) + events));
}

absl::Status AppendEvents(const std::filesystem::path& folder, const std::string& line) {
  TRIB_ASSIGN_OR_RETURN(const std::string events, Events(folder, line));
  const std::filesystem::path file = folder / run_files::kEvents;
  if (std::ofstream(file, std::ios::app | std::ios::binary) << events << std::flush)
    return absl::OkStatus();
  return Failed("cannot write ", file.string());
}

}  // namespace tributary::report
