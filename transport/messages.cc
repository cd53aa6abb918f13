#include "transport/messages.h"

#include <algorithm>

#include "base/error.h"
#include "base/name_order.h"
#include "proto/worker.pb.h"

namespace tributary {

void ToProto(const absl::Status& status, v1::Failure& out) {
  out.set_code(static_cast<int>(status.code()));
  out.set_message(status.message());
}

absl::Status FromProto(const v1::Failure& failure) {
  return {failure.code() == static_cast<int>(kRefused) ? kRefused : kFailed, failure.message()};
}

void ToProto(int dataset, const Holding& holding, v1::Holding& out) {
  out.set_dataset(dataset);
  out.mutable_clients()->Assign(holding.clients.begin(), holding.clients.end());
  out.set_clients_are_sites(holding.clients_are_sites);
  out.set_fingerprint(holding.fingerprint);
  out.mutable_overlaps()->Assign(holding.overlaps.begin(), holding.overlaps.end());
}

absl::StatusOr<Holding> FromProto(const v1::Holding& holding) {
  const auto& clients = holding.clients();
  if (std::ranges::adjacent_find(clients, std::not_fn(NameLess)) != clients.end()) {
    return Refused("the clients of a dataset are repeated or out of order");
  }
  return Holding{{clients.begin(), clients.end()},
                 holding.clients_are_sites(),
                 holding.fingerprint(),
                 {holding.overlaps().begin(), holding.overlaps().end()}};
}

}  // namespace tributary
