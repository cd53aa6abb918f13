#include "runtime/job_encoding.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "compiler/encoding.h"
#include "executors/wire/payload.h"
#include "executors/wire/transport.h"
#include "proto/jobs.pb.h"

namespace tributary {
namespace {

// The offsets, then each field with the rows of all clients.
ir::Type UploadType(const DatasetParameter& parameter) {
  std::vector<ir::Type> parts = {ir::Type::Tensor({DType::kInt64, {kUnknown}})};
  for (const Field& field : parameter.fields) {
    if (field.spec.is_scalar()) throw Error("data", "the field ", field.name, " has no rows");
    if (field.spec.ragged_depth > 0) throw Error("data", "the field ", field.name, " is ragged");
    TensorSpec column = field.spec;
    column.dims[0] = kUnknown;
    parts.push_back(ir::Type::Tensor(column));
  }
  return ir::Type::Struct(std::move(parts));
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
    fits = columns.back().dims()[0] == offsets.back() &&
           std::ranges::adjacent_find(offsets, differs) == offsets.end();
  }
  if (!fits) throw Error("data", "the rows of ", parameter.name, " do not fit its clients");
  return {std::move(columns),
          std::move(holding.clients),
          {offsets.begin(), offsets.end()},
          holding.clients_are_sites};
}

JobOptions ReadOptions(const v1::JobRequest& request) {
  const auto given = [](bool has, uint64_t value) {
    return has ? std::optional(static_cast<int64_t>(value)) : std::nullopt;
  };
  return {request.seed(),
          static_cast<int>(request.subrounds()),
          static_cast<int64_t>(request.rounds()),
          given(request.has_cohort(), request.cohort()),
          given(request.has_eval_every(), request.eval_every()),
          given(request.has_min_clients(), request.min_clients()),
          given(request.has_clients(), request.clients()),
          absl::Seconds(request.wait_seconds()),
          request.profile(),
          request.check_numerics()};
}

}  // namespace

absl::Cord EncodeJob(const JobSpec& spec, v1::JobRequest& request) {
  const JobOptions& options = spec.options;
  request.set_protocol_version(kProtocolVersion);
  request.set_program(EncodeProgram(spec.executable->program()));
  request.mutable_arguments()->insert(spec.arguments.begin(), spec.arguments.end());
  request.mutable_settings()->insert(spec.settings.begin(), spec.settings.end());
  request.set_seed(options.seed);
  request.set_subrounds(options.subrounds);
  request.set_rounds(options.rounds);
  if (options.cohort) request.set_cohort(*options.cohort);
  if (options.eval_every) request.set_eval_every(*options.eval_every);
  if (options.min_clients) request.set_min_clients(*options.min_clients);
  if (options.clients) request.set_clients(*options.clients);
  request.set_profile(options.profile);
  request.set_check_numerics(options.check_numerics);
  request.set_wait_seconds(absl::ToDoubleSeconds(options.wait));

  absl::Cord payload;
  for (const auto& [index, dataset] : spec.uploads) {
    ToProto(index, {dataset.clients(), dataset.clients_are_sites()}, *request.add_uploads());
    Value parts = {{Tensor::Of<int64_t>({std::ssize(dataset.offsets())}, dataset.offsets())}};
    Append(parts, ToValue(dataset.columns()));
    AppendValue(parts, UploadType(spec.executable->datasets()[index]), payload);
  }
  return payload;
}

absl::StatusOr<JobSpec> DecodeJob(const v1::JobRequest& request, absl::Cord payload) {
  if (request.protocol_version() != kProtocolVersion) {
    return Refused("the server speaks protocol ", kProtocolVersion, ", and this trib ",
                   request.protocol_version());
  }
  JobSpec spec{.arguments = {request.arguments().begin(), request.arguments().end()},
               .settings = {request.settings().begin(), request.settings().end()},
               .options = ReadOptions(request)};
  TRIB_ASSIGN_OR_RETURN(Program program, DecodeProgram(request.program()));
  TRIB_ASSIGN_OR_RETURN(spec.executable, Executable::Create(std::move(program)));
  PayloadReader reader(std::move(payload));
  for (const v1::Holding& upload : request.uploads()) {
    if (upload.dataset() >= spec.executable->datasets().size())
      return Refused("the program has no dataset ", upload.dataset());
    const DatasetParameter& parameter = spec.executable->datasets()[upload.dataset()];
    TRIB_ASSIGN_OR_RETURN(Holding holding, FromProto(upload));
    TRIB_ASSIGN_OR_RETURN(Dataset dataset, Catch(kRefused, [&] {
                            return ReadUpload(reader, parameter, std::move(holding));
                          }));
    spec.uploads.emplace(upload.dataset(), std::move(dataset));
  }
  return spec;
}

}  // namespace tributary
