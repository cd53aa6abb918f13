#include "runtime/job/result_line.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/error.h"
#include "base/options.h"
#include "base/status_macros.h"
#include "executors/json.h"
#include "nlohmann/json.hpp"

namespace tributary {
namespace {

using Json = nlohmann::json;

template <typename Names>
void AddUnlessEmpty(JsonObject& line, const char* member, const Names& names) {
  if (!names.empty()) line.Add(member, names);
}

JsonObject ToJson(const RoundBytes& bytes) {
  JsonObject object;
  object.Add("to_clients", bytes.to_clients).Add("from_clients", bytes.from_clients);
  if (const auto& each = bytes.each_client)
    object.Add("each_client", JsonObject().Add("down", each->down).Add("up", each->up));
  if (bytes.relayed > 0) object.Add("relayed", bytes.relayed);
  return object;
}

RoundBytes ReadBytes(const Json& json) {
  RoundBytes bytes{.to_clients = json.at("to_clients"),
                   .from_clients = json.at("from_clients"),
                   .relayed = json.value("relayed", int64_t{0})};
  if (const auto each = json.find("each_client"); each != json.end())
    bytes.each_client = {.down = each->at("down"), .up = each->at("up")};
  return bytes;
}

std::vector<JsonObject> ToJson(const std::vector<Arrival>& arrivals) {
  std::vector<JsonObject> objects;
  for (const auto& [client, place, round, staleness] : arrivals) {
    JsonObject& object = objects.emplace_back().Add("client", client).Add("place", place);
    object.Add("round", round).Add("staleness", staleness);
  }
  return objects;
}

std::vector<Arrival> ReadArrivals(const Json& line) {
  std::vector<Arrival> arrivals;
  for (const Json& each : line.value("arrivals", Json::array()))
    arrivals.push_back(
        {each.at("client"), each.at("place"), each.at("round"), each.at("staleness")});
  return arrivals;
}

absl::StatusOr<RoundResult> ReadStep(const Json& line, const ir::Type& metrics_type) {
  TRIB_ASSIGN_OR_RETURN(PlacedValues metrics,
                        ResultFromJson(line.at("metrics").dump(), metrics_type));
  const std::set<std::string> none;
  EntryResult step{{metrics_type, std::move(metrics)},
                   {line.value("sites", none), line.value("absent", none)},
                   line.value("cohort", std::vector<std::string>())};
  return RoundResult{.round = line.at("round"),
                     .step = std::move(step),
                     .elapsed = absl::Seconds(line.at("seconds").get<double>()),
                     .clients = line.at("clients"),
                     .bytes = ReadBytes(line.at("bytes")),
                     .arrivals = ReadArrivals(line)};
}

}  // namespace

JsonObject ToJson(const PrivacyLoss& loss) {
  return JsonObject().AddJson("epsilon", ToJson(loss.epsilon)).AddJson("delta", ToJson(loss.delta));
}

std::string ToLine(const RoundResult& result) {
  if (result.main) return ToJson(result.main->value);
  JsonObject line;
  line.Add("round", result.round);
  if (const auto& step = result.step) {
    line.AddJson("seconds", absl::StrFormat("%.6f", absl::ToDoubleSeconds(result.elapsed)));
    if (result.simulated_time) line.AddJson("simulated_time", ToJson(*result.simulated_time));
    line.Add("clients", result.clients);
    AddUnlessEmpty(line, "sites", step->coverage.sites);
    AddUnlessEmpty(line, "absent", step->coverage.absent);
    AddUnlessEmpty(line, "cohort", step->clients);
    line.AddJson("metrics", ToJson(step->value)).Add("bytes", ToJson(result.bytes));
    AddUnlessEmpty(line, "arrivals", ToJson(result.arrivals));
  }
  if (const auto& evaluation = result.evaluation) {
    line.AddJson("evaluation", ToJson(evaluation->value));
    AddUnlessEmpty(line, "evaluated", evaluation->clients);
    AddUnlessEmpty(line, "evaluation_sites", evaluation->coverage.sites);
    AddUnlessEmpty(line, "absent_from_evaluation", evaluation->coverage.absent);
  }
  if (result.privacy) line.Add("privacy", ToJson(*result.privacy));
  AddUnlessEmpty(line, "released_without_noise", result.released_without_noise);
  if (const auto& best = result.best)
    line.Add("best", JsonObject().Add("round", best->round).AddJson("value", ToJson(best->value)));
  if (result.stopped_early) line.Add("stopped_early", true);
  if (!result.state_sha256.empty()) line.Add("state_sha256", result.state_sha256);
  return line.ToString();
}

absl::StatusOr<RoundResult> StepFromLine(std::string_view line, const ir::Type& metrics_type) {
  try {
    return ReadStep(Json::parse(line), metrics_type);
  } catch (const Json::exception& error) {
    return Refused("the run's last line cannot be read: ", error.what());
  }
}

absl::StatusOr<Replay> ReplayFromLines(std::string_view lines) {
  Replay replay;
  for (const std::string_view text : absl::StrSplit(lines, '\n', absl::SkipWhitespace())) {
    const int64_t round = std::ssize(replay.buffers) + 1;
    try {
      const Json line = Json::parse(text);
      if (!line.contains("arrivals")) return Refused("it is not of a run with ", Option("buffer"));
      if (line.at("round") != round) return Refused("it lacks round ", round);
      replay.buffers.push_back(ReadArrivals(line));
      replay.state_sha256 = line.value("state_sha256", "");
    } catch (const Json::exception& error) {
      return Refused("its line ", round, " cannot be read: ", error.what());
    }
  }
  if (replay.buffers.empty()) return Refused("it has no round");
  return replay;
}

}  // namespace tributary
