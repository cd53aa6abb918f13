#ifndef TRIBUTARY_EXECUTORS_JOINT_PARTY_H_
#define TRIBUTARY_EXECUTORS_JOINT_PARTY_H_

#include <memory>
#include <vector>

#include "executors/executor.h"
#include "executors/local/named_rows.h"
#include "executors/local/stage_rules.h"
#include "secure/sharing/session.h"

namespace tributary {

// One client's part in a joint stage. While it exists, its thread computes on secrets with the
// others. Its methods throw an Error.
class Party {
 public:
  // Shakes hands with the other parties. `request` must have one client and any state that the
  // stage reads, and must outlive the party.
  Party(const JobSetup& setup, const SubroundRequest& request, Endpoint endpoint,
        const StageRules& rules);

  // If the stage shares anything, refuses rows whose keys differ from those of the other parties.
  void Align(const std::map<int, NamedRows>& datasets) const;

  // Returns this party's share of `secret`, to be stored as that leaf of the state.
  Tensor Store(const Tensor& secret, size_t leaf);
  // Throws if any secret so far has left its range. It must come before any share is stored or kept
  // for a later stage.
  void VerifyRanges();
  // Returns the mark that is stored beside the shares, so that shares from different sharings are
  // never used together.
  Tensor Mark() const;

 private:
  const Executable& executable_;
  const SubroundRequest& request_;
  const std::unique_ptr<Channel> channel_;
  secret::Session session_;
  std::vector<int64_t> may_be_infinite_;  // By leaf of the state.
};

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_JOINT_PARTY_H_
