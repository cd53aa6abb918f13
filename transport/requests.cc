#include "transport/requests.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "base/unique_id.h"
#include "compiler/encoding.h"
#include "executors/merge_tree.h"
#include "secure/privacy/encoding.h"
#include "secure/sharing/secret.h"
#include "tensor/diagnostics.h"
#include "tensor/storage/format.h"

namespace tributary {
namespace {

const ExecutableStage& CodeOf(const StageCall& stage, const Executable& executable) {
  return executable.Find(stage.invocation.entry)->stages[stage.index];
}

}  // namespace

Payload WriteSetup(const JobSetup& setup, v1::ToWorker::OpenJob& out) {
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
  return {absl::Cord(EncodeProgram(program))};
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

Payload WriteStage(const StageCall& stage, const Executable& executable,
                   v1::ToWorker::OpenStage& out) {
  out.set_invocation(stage.invocation.id);
  out.set_entry_point(stage.invocation.entry);
  out.set_stage(stage.index);
  out.set_round(stage.invocation.round);
  out.set_population(stage.invocation.population);
  const std::vector<ir::Expr>& inputs = CodeOf(stage, executable).up_to_merge.server_inputs();
  Payload payload;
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

void WriteSubround(SubroundRequest request, const Executable& executable,
                   v1::ToWorker::Subround& out, Payload& payload) {
  out.set_slice(request.slice);
  out.set_staleness(request.staleness);
  WriteClients(std::move(request.clients), executable, *out.mutable_clients());
  const FederatedBlock& block = CodeOf(request.stage, executable).up_to_merge;
  for (const auto& [input, values] : request.supplied) {
    out.add_supplied(input);
    for (const Value& value : values)
      AppendValue(value, block.client_inputs()[input].type().member(), payload);
  }
  for (const Value& state : request.states) AppendValue(state, *executable.client_state(), payload);
}

SubroundRequest ReadSubround(const v1::ToWorker::Subround& run, const StageCall& stage,
                             const Executable& executable, PayloadReader& payload) {
  SubroundRequest request{stage, static_cast<int>(run.slice() & INT32_MAX / 2),
                          ReadClients(run.clients())};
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

Payload WriteSumMessage(std::string serialised) {
  Payload payload;
  AppendValue({{Tensor::Scalar(std::move(serialised))}}, ir::Type::Scalar(DType::kString), payload);
  return payload;
}

std::string ReadSumMessage(PayloadReader& payload) {
  return *payload.Read(ir::Type::Scalar(DType::kString))[0].tensor.data<std::string>();
}

ir::Type TypeOfPiece(const LargeSums& sums, size_t piece) {
  std::vector<ir::Type> vectors;
  for (const auto& [leaf, begin, end] : sums.pieces()[piece])
    vectors.push_back(ir::Type::Tensor({sums.SpecOf(leaf).dtype, {end - begin}}));
  return ir::Type::Struct(std::move(vectors));
}

ResultLayout::ResultLayout(std::span<const SubroundRequest> subrounds, const Executable& executable,
                           int slices, bool holds_sums)
    : partial_(CodeOf(subrounds[0].stage, executable).up_to_merge.outputs()[0].type().member()),
      first_(subrounds[0].slice),
      slices_(slices) {
  const StageCall& stage = subrounds[0].stage;
  const std::optional<LargeSums>& sums = CodeOf(stage, executable).large_sums;
  if (holds_sums && sums) held_sums_ = &*sums;
  for (const SubroundRequest& each : subrounds) clients_.push_back(std::ssize(each.clients));
  const ir::Traffic& traffic = executable.Find(stage.invocation.entry)->source.traffic(stage.index);
  for (const ir::Expr& variable : traffic.released) released_.push_back(variable.type().member());
  if (!traffic.stored.empty() && !stage.is_at_site) state_ = executable.client_state();
}

int64_t ResultLayout::CountClients(int first, int count) const {
  return std::reduce(clients_.begin() + first, clients_.begin() + first + count);
}

std::optional<int64_t> ResultLayout::BytesOf(int64_t parts, int64_t clients) const {
  std::vector<ir::Type> each = released_;
  if (state_) each.push_back(*state_);
  const std::optional<int64_t> whole = ir::StaticBytes(partial_);
  const std::optional<int64_t> per_client = ir::StaticBytes(ir::Type::Struct(std::move(each)));
  if (!whole || !per_client) return std::nullopt;
  const int64_t per_part = *whole - (held_sums_ != nullptr ? held_sums_->bytes() : 0);
  int64_t of_parts = 0, bytes = 0;
  if (__builtin_mul_overflow(per_part, parts, &of_parts) ||
      __builtin_mul_overflow(*per_client, clients, &bytes) ||
      __builtin_add_overflow(bytes, of_parts, &bytes)) {
    return std::nullopt;
  }
  return bytes;
}

std::optional<int64_t> ResultLayout::Bytes(int given_up) const {
  const int count = subrounds() - given_up;
  return BytesOf(std::ssize(NodeSizes(first_, count, slices_)), CountClients(0, count));
}

// The nodes of a range grow and then shrink, so there are at most two of each size.
std::optional<int64_t> ResultLayout::MostBytes() const {
  const int64_t sizes = std::bit_width(clients_.size());
  return BytesOf(std::min<int64_t>(subrounds(), 2 * sizes), CountClients(0, subrounds()));
}

void ResultLayout::Write(const SubroundResult& part, v1::FromWorker::SubroundsDone& out,
                         Payload& payload) const {
  v1::FromWorker::Part& written = *out.add_parts();
  privacy::ToProto(part.spent, *written.mutable_spent());
  if (part.first_with_nan) written.set_first_with_nan(*part.first_with_nan);
  const std::vector<ir::Type> leaves = ir::Leaves(partial_);
  for (size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    if (!IsHeld(leaf)) AppendValue({part.partial[leaf]}, leaves[leaf], payload);
  }
  for (size_t i = 0; i < released_.size(); ++i) {
    for (const Value& value : part.released[i]) AppendValue(value, released_[i], payload);
  }
  for (const Value& state : part.states) AppendValue(state, *state_, payload);
}

std::vector<SubroundResult> ResultLayout::Read(const v1::FromWorker::SubroundsDone& done,
                                               int given_up, PayloadReader& payload) const {
  const std::vector<int> sizes = NodeSizes(first_, subrounds() - given_up, slices_);
  if (done.parts_size() != std::ssize(sizes))
    throw Error("malformed", "it has ", done.parts_size(), " parts, not ", sizes.size());
  const std::vector<ir::Type> leaves = ir::Leaves(partial_);
  std::vector<SubroundResult> parts;
  int first = 0;
  for (const v1::FromWorker::Part& written : done.parts()) {
    SubroundResult part{.subrounds = sizes[parts.size()], .is_searched = subrounds() > 1};
    for (size_t leaf = 0; leaf < leaves.size(); ++leaf)
      part.partial.push_back(IsHeld(leaf) ? Leaf() : std::move(payload.Read(leaves[leaf])[0]));
    const int64_t clients = CountClients(first, part.subrounds);
    for (const ir::Type& type : released_) part.released.push_back(payload.ReadEach(type, clients));
    if (state_) part.states = payload.ReadEach(*state_, clients);
    absl::StatusOr<privacy::Composition> spent = privacy::FromProto(written.spent());
    if (!spent.ok()) throw Error("malformed", spent.status().message());
    part.spent = *std::move(spent);
    if (written.has_first_with_nan())
      part.first_with_nan = std::min<uint32_t>(written.first_with_nan(), part.subrounds - 1);
    first += part.subrounds;
    parts.push_back(std::move(part));
  }
  return parts;
}

}  // namespace tributary
