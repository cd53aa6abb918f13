#include "transport/requests.h"

#include <memory>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "base/unique_id.h"
#include "compiler/encoding.h"
#include "secure/sharing/secret.h"
#include "tensor/diagnostics.h"
#include "tensor/storage/format.h"

namespace tributary {
namespace {

const ExecutableStage& CodeOf(const StageCall& stage, const Executable& executable) {
  return executable.Find(stage.invocation.entry)->stages[stage.index];
}

}  // namespace

absl::Cord WriteSetup(const JobSetup& setup, v1::ToWorker::OpenJob& out) {
  const Program& program = setup.executable->program();
  out.set_id(setup.id);
  out.set_analyst(setup.analyst);
  out.set_digest(Digest(program));
  out.set_seed(setup.context.seed);
  out.set_fraction_bits(setup.context.fraction_bits);
  out.set_profile(setup.context.profile != nullptr);
  out.set_check_numerics(setup.context.check_numerics);
  out.mutable_datasets()->Assign(setup.datasets.begin(), setup.datasets.end());
  for (const auto& [name, value] : setup.context.parameters) {
    v1::Number& number = (*out.mutable_parameters())[name];
    IsFloating(value.dtype()) ? number.set_real(value.As<double>())
                              : number.set_integer(value.As<int64_t>());
  }
  return absl::Cord(EncodeProgram(program));
}

absl::StatusOr<JobSetup> ReadSetup(const v1::ToWorker::OpenJob& open, std::string_view program) {
  if (!IsUniqueId(open.id())) return Refused("the job has no id");
  TRIB_ASSIGN_OR_RETURN(Program decoded, DecodeProgram(program));
  if (Digest(decoded) != open.digest())
    return Refused("the program does not have the digest that came with it");
  Settings settings;
  for (const auto& [name, number] : open.parameters())
    settings[name] = number.has_real() ? FloatRepr(number.real()) : absl::StrCat(number.integer());
  JobSetup setup{.context = {.seed = open.seed(), .check_numerics = open.check_numerics()},
                 .wants_fingerprints = true};
  TRIB_RETURN_IF_ERROR(Catch(kRefused, [&] { secret::CheckFractionBits(open.fraction_bits()); }));
  setup.context.fraction_bits = static_cast<int>(open.fraction_bits());
  if (open.profile()) setup.context.profile = std::make_shared<Profile>();
  TRIB_ASSIGN_OR_RETURN(setup.context.parameters, decoded.ResolveParameters(settings));
  TRIB_ASSIGN_OR_RETURN(setup.executable, Executable::Create(std::move(decoded)));
  for (const uint32_t dataset : open.datasets()) {
    if (dataset >= setup.executable->datasets().size())
      return Refused("the program has no dataset ", dataset);
    setup.datasets.push_back(static_cast<int>(dataset));
  }
  return setup;
}

absl::Cord WriteStage(const StageCall& stage, const Executable& executable,
                      v1::ToWorker::OpenStage& out) {
  out.set_invocation(stage.invocation.id);
  out.set_entry_point(stage.invocation.entry);
  out.set_stage(stage.index);
  out.set_round(stage.invocation.round);
  out.set_population(stage.invocation.population);
  const std::vector<ir::Expr>& inputs = CodeOf(stage, executable).up_to_merge.server_inputs();
  absl::Cord payload;
  for (size_t i = 0; i < inputs.size(); ++i)
    AppendValue((*stage.sent)[i], ir::Unplaced(inputs[i].type()), payload);
  return payload;
}

StageCall ReadStage(const v1::ToWorker::OpenStage& open, const Executable& executable,
                    PayloadReader& payload) {
  StageCall stage{.invocation = {static_cast<int64_t>(open.invocation()), open.entry_point(),
                                 static_cast<int64_t>(open.round() & INT64_MAX),
                                 static_cast<int64_t>(open.population())},
                  .index = static_cast<int>(open.stage())};
  std::vector<Value> sent;
  for (const ir::Expr& variable : CodeOf(stage, executable).up_to_merge.server_inputs())
    sent.push_back(payload.Read(ir::Unplaced(variable.type())));
  stage.sent = std::make_shared<const std::vector<Value>>(std::move(sent));
  return stage;
}

void WriteClients(std::vector<Client> clients, const Executable& executable,
                  v1::ToWorker::Clients& out) {
  for (Client& client : clients) {
    out.add_places(client.place);
    out.add_names(std::move(client.name));
    if (executable.client_state()) out.add_versions(client.version);
  }
}

std::vector<Client> ReadClients(const v1::ToWorker::Clients& clients) {
  if (clients.places_size() != clients.names_size())
    throw Error("malformed", "a subround's clients do not add up");
  std::vector<Client> read;
  read.reserve(clients.places_size());
  for (int i = 0; i < clients.places_size(); ++i) {
    read.push_back({static_cast<int64_t>(clients.places(i) & INT64_MAX / 2), clients.names(i),
                    i < clients.versions_size() ? static_cast<int64_t>(clients.versions(i)) : 0});
  }
  return read;
}

absl::Cord WriteSubround(SubroundRequest request, const Executable& executable,
                         v1::ToWorker::RunSubround& out) {
  out.set_slice(request.slice);
  out.set_staleness(request.staleness);
  WriteClients(std::move(request.clients), executable, *out.mutable_clients());
  const FederatedBlock& block = CodeOf(request.stage, executable).up_to_merge;
  absl::Cord payload;
  for (const auto& [input, values] : request.supplied) {
    out.add_supplied(input);
    for (const Value& value : values)
      AppendValue(value, block.client_inputs()[input].type().member(), payload);
  }
  for (const Value& state : request.states) AppendValue(state, *executable.client_state(), payload);
  return payload;
}

SubroundRequest ReadSubround(const v1::ToWorker::RunSubround& run, const StageCall& stage,
                             const Executable& executable, PayloadReader& payload) {
  SubroundRequest request{stage, static_cast<int>(run.slice()), ReadClients(run.clients())};
  request.staleness = static_cast<int64_t>(run.staleness() & INT64_MAX);
  const ExecutableStage& code = CodeOf(stage, executable);
  const std::vector<ir::Expr>& inputs = code.up_to_merge.client_inputs();
  for (const uint32_t input : run.supplied()) {
    if (input >= inputs.size()) throw Error("malformed", "there is no such input");
    request.supplied[static_cast<int>(input)] =
        payload.ReadEach(inputs[input].type().member(), request.clients.size());
  }
  if (code.reads_state && !stage.is_at_site)
    request.states = payload.ReadEach(*executable.client_state(), request.clients.size());
  return request;
}

absl::Cord WriteSumMessage(std::string serialised) {
  absl::Cord payload;
  AppendValue({{Tensor::Scalar(std::move(serialised))}}, ir::Type::Scalar(DType::kString), payload);
  return payload;
}

std::string ReadSumMessage(PayloadReader& payload) {
  return *payload.Read(ir::Type::Scalar(DType::kString))[0].tensor.data<std::string>();
}

ResultLayout::ResultLayout(const SubroundRequest& request, const Executable& executable)
    : partial_(CodeOf(request.stage, executable).up_to_merge.outputs()[0].type().member()),
      clients_(std::ssize(request.clients)) {
  const ir::Entry& entry = executable.Find(request.stage.invocation.entry)->source;
  const ir::Traffic& traffic = entry.traffic(request.stage.index);
  for (const ir::Expr& variable : traffic.released) released_.push_back(variable.type().member());
  if (!traffic.stored.empty() && !request.stage.is_at_site) state_ = executable.client_state();
}

std::optional<int64_t> ResultLayout::Bytes() const {
  std::vector<ir::Type> each = released_;
  if (state_) each.push_back(*state_);
  const std::optional<int64_t> once = ir::StaticBytes(partial_);
  const std::optional<int64_t> per_client = ir::StaticBytes(ir::Type::Struct(std::move(each)));
  int64_t bytes = 0;
  if (!once || !per_client || __builtin_mul_overflow(*per_client, clients_, &bytes) ||
      __builtin_add_overflow(bytes, *once, &bytes)) {
    return std::nullopt;
  }
  return bytes;
}

absl::Cord ResultLayout::Write(const SubroundResult& result) const {
  absl::Cord payload;
  AppendValue(result.partial, partial_, payload);
  for (size_t i = 0; i < released_.size(); ++i) {
    for (const Value& value : result.released[i]) AppendValue(value, released_[i], payload);
  }
  for (const Value& state : result.states) AppendValue(state, *state_, payload);
  return payload;
}

SubroundResult ResultLayout::Read(PayloadReader& payload) const {
  SubroundResult result{payload.Read(partial_)};
  for (const ir::Type& type : released_)
    result.released.push_back(payload.ReadEach(type, clients_));
  if (state_) result.states = payload.ReadEach(*state_, clients_);
  return result;
}

}  // namespace tributary
