#include "executors/joint/party.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/error.h"
#include "base/random.h"
#include "compiler/ir/blocks.h"
#include "executors/joint/alignment.h"
#include "secure/handshake.h"
#include "secure/sharing/storage.h"

namespace tributary {
namespace {

enum MarkElement { kMeeting, kParties, kFractionBits };

Terms TermsOf(const JobSetup& setup, const SubroundRequest& request, int parties, Terms terms) {
  if (request.states.empty() || !setup.executable->has_secret_state()) return terms;
  const std::span mark = request.states[0].back().tensor.values<int64_t>();
  if (mark.size() < Executable::kMarkSize)
    throw Error(Trust::kCode, "the state does not say how it was shared");
  if (mark[kParties] != parties || mark[kFractionBits] != setup.context.fraction_bits) {
    throw Error(Trust::kCode, "the state was shared among ", mark[kParties], " parties with ",
                mark[kFractionBits], " fraction bits, and not among ", parties, " with ",
                setup.context.fraction_bits);
  }
  terms["the sharing that their state comes from"] = absl::StrCat(mark[kMeeting]);
  return terms;
}

std::unique_ptr<Channel> Greet(const JobSetup& setup, const SubroundRequest& request,
                               Endpoint endpoint, const StageRules& rules) {
  const Terms terms = TermsOf(setup, request, endpoint.parties(), rules.terms);
  return Handshake(std::move(endpoint), terms, rules.trust);
}

}  // namespace

Party::Party(const JobSetup& setup, const SubroundRequest& request, Endpoint endpoint,
             const StageRules& rules)
    : executable_(*setup.executable),
      request_(request),
      channel_(Greet(setup, request, std::move(endpoint), rules)),
      session_(*channel_, {setup.context.fraction_bits, setup.context.check_numerics}) {}

void Party::Align(const std::map<int, NamedRows>& datasets) const {
  const ir::Entry& entry = executable_.Find(request_.stage.invocation.entry)->source;
  const auto shares = [](const ir::Binding& step) {
    return ir::IsSharing(ir::CalledIntrinsic(step.value));
  };
  if (std::ranges::none_of(entry.stages()[request_.stage.index].up_to_merge, shares)) return;
  const std::string& client = request_.clients[0].name;
  std::vector<KeyDigest> of_clients, own;
  bool takes_dataset = false;
  for (const auto& [name, pattern] : entry.parameters()) {
    const int index = executable_.DatasetOf(pattern);
    if (index < 0) continue;
    takes_dataset = true;
    const std::string& party = executable_.datasets()[index].party;
    const auto rows = datasets.find(index);
    if (party.empty() ||
        (party == client && rows != datasets.end() && rows->second.metadata().has_rows))
      (party.empty() ? of_clients : own)
          .push_back({name, rows == datasets.end() ? "" : rows->second.KeysOf(client)});
  }
  if (takes_dataset) CheckAlignment(of_clients, own);
}

Tensor Party::Store(const Tensor& secret, size_t leaf) {
  const secret::Stored stored = secret::Store(secret);
  may_be_infinite_.resize(leaf);
  may_be_infinite_.push_back(stored.may_be_infinite);
  return stored.share;
}

void Party::VerifyRanges() { session_.ranges().Verify(); }

Tensor Party::Mark() const {
  std::vector<int64_t> mark = {static_cast<int64_t>(FoldKey(0, channel_->id())),
                               channel_->parties(), session_.settings().fraction_bits};
  mark.insert(mark.end(), may_be_infinite_.begin(), may_be_infinite_.end());
  return Tensor::Of({std::ssize(mark)}, mark);
}

}  // namespace tributary
