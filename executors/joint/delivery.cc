#include "executors/joint/delivery.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/error.h"
#include "base/files.h"
#include "base/options.h"
#include "compiler/ir/blocks.h"
#include "executors/json.h"

namespace tributary {
namespace {

// A client's name comes from the data, and may hold anything.
std::string FolderName(std::string_view client) {
  std::string name;
  for (const char c : client) {
    const bool is_plain = c < 0 || absl::ascii_isalnum(c) || c == '_' || c == '-';
    name += is_plain ? std::string(1, c) : absl::StrFormat("%%%02X", c);
  }
  return name;
}

}  // namespace

bool RevealsToHolderOf(const Executable& executable, const Catalog& catalog) {
  const auto is_for_holder = [&](const ir::Expr& node) {
    return ir::CalledIntrinsic(node) == ir::IntrinsicId::kRevealTo &&
           std::ranges::any_of(executable.datasets(), [&](const DatasetParameter& dataset) {
             return dataset.party == node.type().party() && catalog.Has(dataset.name);
           });
  };
  return std::ranges::any_of(executable.program().entries(), [&](const ir::Entry& entry) {
    return ir::Contains(entry.AsLambda(), is_for_holder);
  });
}

void CheckCanDeliver(const Context& context) {
  if (context.job.out.empty() && context.job.requires_out)
    throw Error("secret-out", "a value is revealed to this party, but its worker has no ",
                Option("out"), " folder");
}

void Deliver(const Value& value, const ir::Type& type, int number, const Context& context) {
  if (context.job.out.empty()) return;
  const Invocation& call = context.invocation;
  const std::filesystem::path folder = context.job.out / FolderName(context.client->name);
  const std::string name =
      absl::StrCat(call.entry, call.round > 0 ? absl::StrCat("-round", call.round) : "",
                   number > 1 ? absl::StrCat("-", number) : "", ".json");
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  const absl::Status status = ReplaceFile(
      folder / name, absl::Cord(ToJson({type, {PlacedValue{value}}}) + "\n"), Readers::kOwnerAlone);
  if (!status.ok()) throw Error("secret-out", status.message());
}

}  // namespace tributary
