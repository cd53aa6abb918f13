#include "site/audit_log.h"

#include <fstream>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status_macros.h"
#include "nlohmann/json.hpp"

namespace tributary {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kFile = "audit.jsonl";

// Has a space after each comma and colon, as all of our output does.
std::string Dump(const Json& json) {
  if (json.is_array()) {
    const auto append = [](std::string* out, const Json& item) { *out += Dump(item); };
    return absl::StrCat("[", absl::StrJoin(json, ", ", append), "]");
  }
  if (!json.is_object()) return json.dump();
  JsonObject object;
  for (const auto& [name, value] : json.items()) object.AddJson(name, Dump(value));
  return object.ToString();
}

ReleasedValue ParseValue(const Json& json) {
  ReleasedValue value;
  json.at("from").get_to(value.from);
  json.at("part").get_to(value.part);
  json.at("shape").get_to(value.shape);
  value.is_masked = json.contains("masked");
  if (json.contains("value")) value.json = Dump(json.at("value"));
  if (json.contains("sha256")) json.at("sha256").get_to(value.sha256);
  return value;
}

// Throws if the line is damaged.
std::optional<AuditedRelease> Parse(const std::string& line) {
  const Json json = Json::parse(line);
  if (json.at("event") != "released" && json.at("event") != "revealed") return std::nullopt;
  AuditedRelease release{line};
  json.at("time").get_to(release.time);
  json.at("entry_point").get_to(release.entry_point);
  json.at("round").get_to(release.round);
  json.at("stage").get_to(release.stage);
  json.at("bytes").get_to(release.bytes);
  if (json.contains("to")) json.at("to").get_to(release.to);
  if (!json.contains("values")) return release;
  release.values.emplace();
  for (const Json& value : json.at("values")) release.values->push_back(ParseValue(value));
  return release;
}

}  // namespace

JsonObject AuditLine(std::string_view event, const JobOffer& offer) {
  return JsonObject()
      .Add("time", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone()))
      .Add("event", event)
      .Add("job", offer.job)
      .Add("analyst", offer.analyst)
      .Add("digest", offer.digest);
}

absl::Status AppendToAuditLog(const std::filesystem::path& folder, const JsonObject& line) {
  return AppendToFile(folder / kFile, line.ToString() + "\n");
}

void AddValues(const std::vector<ReleasedValue>& values, JsonObject& line) {
  std::vector<JsonObject> objects;
  for (const ReleasedValue& value : values) {
    JsonObject& object = objects.emplace_back();
    object.Add("from", value.from).Add("part", value.part).Add("shape", value.shape);
    if (value.is_masked) object.Add("masked", true);
    if (!value.json.empty()) object.AddJson("value", value.json);
    if (!value.sha256.empty()) object.Add("sha256", value.sha256);
  }
  line.Add("values", objects);
}

std::optional<AuditedRelease> ParseRelease(const std::string& line) {
  try {
    return Parse(line);
  } catch (const Json::exception&) {
    Log().Warning("a line of the audit log is damaged: ", line.substr(0, 120));
    return std::nullopt;
  }
}

absl::Status ReadReleases(const std::filesystem::path& folder, const std::string& job,
                          absl::FunctionRef<absl::Status(const AuditedRelease&)> visit) {
  const std::filesystem::path path = folder / kFile;
  std::ifstream file(path);
  if (!file && FileExists(path)) return Refused("cannot read ", path.string());
  const std::string member = absl::StrCat(R"(", "job": )", JsonString(job), ", ");
  bool is_mentioned = false;
  // The worker may be in the middle of writing a last line that has no end.
  for (std::string line; std::getline(file, line) && !file.eof();) {
    if (!absl::StrContains(std::string_view(line).substr(0, line.find("\"analyst\"")), member))
      continue;
    is_mentioned = true;
    if (const auto release = ParseRelease(line)) TRIB_RETURN_IF_ERROR(visit(*release));
  }
  if (file.bad()) return Failed("cannot read ", path.string());
  return is_mentioned ? absl::OkStatus() : Refused(path.string(), " has no job '", job, "'");
}

}  // namespace tributary
