#include "runtime/schedule/joint_driver.h"

#include <memory>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/status_macros.h"

namespace tributary {

absl::StatusOr<int64_t> RunJointStage(Dispatcher& dispatcher, MakeSubround make_subround,
                                      ConsumeSubround consume) {
  TRIB_ASSIGN_OR_RETURN(const std::vector<Slice> slices, dispatcher.PlaceAll());
  const int parties = static_cast<int>(slices.size());
  const auto switchboard = std::make_shared<Switchboard>(parties);
  // No party starts unless there is a request for each.
  std::vector<PartyRequest> requests;
  for (const Slice& slice : slices) {
    TRIB_ASSIGN_OR_RETURN(SubroundRequest subround, make_subround(dispatcher.stage(), slice));
    requests.push_back({std::move(subround), {switchboard, slice.index}});
  }

  std::vector<FuturePtr<SubroundResult>> results;
  std::vector<Dispatcher::Sent> sent;
  for (const Slice& slice : slices) {
    results.push_back(slice.worker->executor->Start(std::move(requests[slice.index])));
    results.back()->Prefetch();
    sent.push_back({slice.worker, results.back().get()});
  }
  const FleetMember& dealer = *dispatcher.workers().dealer;
  const absl::Cleanup stop_dealing = [&] { dealer.executor->End(dispatcher.invocation()); };
  const std::unique_ptr<AnyFuture> dealing =
      dealer.executor->Start(DealRequest{dispatcher.invocation(), {switchboard, parties}});

  TRIB_RETURN_IF_ERROR(dispatcher.AwaitAll(sent, {&dealer, dealing.get()}));
  const int64_t relayed = switchboard->bytes();
  for (const Slice& slice : slices)
    TRIB_RETURN_IF_ERROR(consume(slice, results[slice.index]->Take()));
  return relayed;
}

}  // namespace tributary
