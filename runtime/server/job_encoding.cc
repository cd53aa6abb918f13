#include "runtime/server/job_encoding.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/error.h"
#include "base/status_macros.h"
#include "compiler/encoding.h"
#include "runtime/job/arguments.h"
#include "transport/messages.h"
#include "transport/payload.h"

namespace tributary {
namespace {

// The offsets, then each field with the rows of all clients.
ir::Type UploadType(const DatasetParameter& parameter) {
  std::vector<ir::Type> parts = {ir::Type::Tensor({DType::kInt64, {kUnknown}})};
  for (const Field& field : parameter.fields) {
    if (field.spec.is_scalar()) throw Error("data", "the field ", field.name, " has no rows");
    TensorSpec column = field.spec;
    column.dims[0] = kUnknown;
    parts.push_back(ir::Type::Tensor(column));
  }
  return ir::Type::Struct(std::move(parts));
}

// The analyst has seen which uploads share rows. Each such pair gets an origin in common.
RowOrigins OriginsOf(const v1::Holding& upload) {
  RowOrigins origins;
  for (const uint32_t other : upload.overlaps()) {
    origins.AddNamed(
        absl::StrCat(std::min(upload.dataset(), other), " ", std::max(upload.dataset(), other)));
  }
  return origins;
}

Dataset ReadUpload(PayloadReader& reader, const DatasetParameter& parameter, Holding holding) {
  const Value parts = reader.Read(UploadType(parameter));
  const std::span<const int64_t> offsets = parts[0].tensor.values<int64_t>();
  bool fits = offsets.size() == holding.clients.size() + 1 && offsets[0] == 0 &&
              std::ranges::is_sorted(offsets);
  std::vector<Tensor> columns;
  for (size_t i = 1; fits && i < parts.size(); ++i) {
    const int64_t rows = parameter.fields[i - 1].spec.dims[0];
    const auto differs = [rows](int64_t begin, int64_t end) {
      return rows != kUnknown && end - begin != rows;
    };
    columns.push_back(parts[i].tensor);
    fits = parts[i].tensor.spec().ragged_depth <= 1 && columns.back().dims()[0] == offsets.back() &&
           std::ranges::adjacent_find(offsets, differs) == offsets.end();
  }
  if (!fits) throw Error("data", "the rows of ", parameter.name, " do not fit its clients");
  return {Dataset::ReaderOf(std::move(columns)),
          std::move(holding.clients),
          {offsets.begin(), offsets.end()},
          holding.clients_are_sites};
}

JobOptions ReadOptions(const v1::SubmitRequest& request) {
  const auto number = [](bool has, uint64_t value) -> std::optional<int64_t> {
    if (!has) return std::nullopt;
    return static_cast<int64_t>(std::min<uint64_t>(value, INT64_MAX));
  };
  const auto time = [](bool has, double seconds) {
    return has ? std::optional(absl::Seconds(seconds)) : std::nullopt;
  };
  JobOptions options{
      .seed = request.seed(),
      .cohort = number(request.has_cohort(), request.cohort()),
      .eval_every = number(request.has_eval_every(), request.eval_every()),
      .min_clients = number(request.has_min_clients(), request.min_clients()),
      .clients = number(request.has_clients(), request.clients()),
      .round_timeout = time(request.has_round_timeout_seconds(), request.round_timeout_seconds()),
      .wait = time(request.has_wait_seconds(), request.wait_seconds()),
      .profile = request.profile(),
      .check_numerics = request.check_numerics(),
      .maximize = request.maximize(),
      .minimize = request.minimize(),
      .patience = number(request.has_patience(), request.patience()),
      .min_sites = number(request.has_min_sites(), request.min_sites()),
      .buffer = number(request.has_buffer(), request.buffer()),
      .concurrency = number(request.has_concurrency(), request.concurrency()),
      .max_staleness = number(request.has_max_staleness(), request.max_staleness()),
      .speeds = request.speeds()};
  if (request.has_subrounds()) options.subrounds = static_cast<int>(request.subrounds());
  if (request.has_fraction_bits())
    options.fraction_bits = static_cast<int>(request.fraction_bits());
  if (request.has_epsilon()) options.epsilon = request.epsilon();
  if (request.has_delta()) options.delta = request.delta();
  options.rounds = number(request.has_rounds(), request.rounds()).value_or(options.rounds);
  return options;
}

void WriteOptions(const JobOptions& options, v1::SubmitRequest& request) {
  request.set_seed(options.seed);
  request.set_subrounds(options.subrounds);
  request.set_rounds(options.rounds);
  if (options.cohort) request.set_cohort(*options.cohort);
  if (options.eval_every) request.set_eval_every(*options.eval_every);
  if (options.min_clients) request.set_min_clients(*options.min_clients);
  if (options.min_sites) request.set_min_sites(*options.min_sites);
  if (options.buffer) request.set_buffer(*options.buffer);
  if (options.concurrency) request.set_concurrency(*options.concurrency);
  if (options.max_staleness) request.set_max_staleness(*options.max_staleness);
  request.set_speeds(options.speeds);
  if (options.clients) request.set_clients(*options.clients);
  if (options.round_timeout)
    request.set_round_timeout_seconds(absl::ToDoubleSeconds(*options.round_timeout));
  if (options.wait) request.set_wait_seconds(absl::ToDoubleSeconds(*options.wait));
  request.set_maximize(options.maximize);
  request.set_minimize(options.minimize);
  if (options.patience) request.set_patience(*options.patience);
  request.set_fraction_bits(options.fraction_bits);
  if (options.epsilon) request.set_epsilon(*options.epsilon);
  if (options.delta) request.set_delta(*options.delta);
  request.set_profile(options.profile);
  request.set_check_numerics(options.check_numerics);
}

absl::StatusOr<absl::Cord> TakeLast(uint64_t bytes, absl::Cord& payload) {
  if (bytes > payload.size()) return Refused("the payload is shorter than the files that it has");
  absl::Cord last = payload.Subcord(payload.size() - bytes, bytes);
  payload.RemoveSuffix(bytes);
  return last;
}

}  // namespace

std::string NameOf(v1::JobInfo::Status status) {
  return absl::AsciiStrToLower(v1::JobInfo::Status_Name(status));
}

Submission EncodeJob(const JobSpec& spec) {
  Submission submission;
  auto& [request, payload] = submission;
  request.set_program(EncodeProgram(spec.executable->program()));
  for (const auto& [name, argument] : spec.arguments)
    (*request.mutable_arguments())[name] = argument.ToJson();
  request.mutable_settings()->insert(spec.settings.begin(), spec.settings.end());
  WriteOptions(spec.options, request);
  for (const auto& [index, dataset] : spec.uploads) {
    ToProto(index, HoldingOfUpload(spec, index), *request.add_uploads());
    Value parts = {{Tensor::Of<int64_t>({std::ssize(dataset.offsets())}, dataset.offsets())}};
    Append(parts, ToValue(dataset.AllRows()));
    AppendValue(parts, UploadType(spec.executable->datasets()[index]), payload);
  }
  request.set_initial_state_bytes(spec.initial_state.size());
  request.set_initial_clients_bytes(spec.initial_clients.size());
  payload.Append(spec.initial_state);
  payload.Append(spec.initial_clients);
  request.set_payload_bytes(payload.size());
  return submission;
}

absl::StatusOr<JobSpec> DecodeJob(const Submission& submission) {
  const v1::SubmitRequest& request = submission.request;
  absl::Cord payload = submission.payload;
  JobSpec spec{.arguments = {request.arguments().begin(), request.arguments().end()},
               .settings = {request.settings().begin(), request.settings().end()},
               .options = ReadOptions(request)};
  TRIB_ASSIGN_OR_RETURN(Program program, DecodeProgram(request.program()));
  TRIB_ASSIGN_OR_RETURN(spec.executable, Executable::Create(std::move(program)));
  TRIB_ASSIGN_OR_RETURN(spec.initial_clients, TakeLast(request.initial_clients_bytes(), payload));
  TRIB_ASSIGN_OR_RETURN(spec.initial_state, TakeLast(request.initial_state_bytes(), payload));
  PayloadReader reader(std::move(payload));
  for (const v1::Holding& upload : request.uploads()) {
    if (upload.dataset() >= spec.executable->datasets().size())
      return Refused("the program has no dataset ", upload.dataset());
    const DatasetParameter& parameter = spec.executable->datasets()[upload.dataset()];
    TRIB_ASSIGN_OR_RETURN(Holding holding, FromProto(upload));
    TRIB_ASSIGN_OR_RETURN(Dataset dataset, Catch(kRefused, [&] {
                            return ReadUpload(reader, parameter, std::move(holding));
                          }));
    spec.uploads.emplace(upload.dataset(), std::move(dataset).With({.origins = OriginsOf(upload)}));
  }
  TRIB_RETURN_IF_ERROR(Catch(kRefused, [&] { reader.ExpectEnd(); }));
  return spec;
}

}  // namespace tributary
