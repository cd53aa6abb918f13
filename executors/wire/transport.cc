#include "executors/wire/transport.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "base/error.h"
#include "base/spelling.h"
#include "grpcpp/grpcpp.h"
#include "proto/worker.pb.h"

namespace tributary {
namespace {

// Only a program, its JSON arguments and lists of clients' names are not sent in chunks.
constexpr int kMaxMessageBytes = 512 << 20;

// A subround may take ten silent minutes, and a peer that has vanished is noticed within one.
constexpr std::pair<const char*, int> kBothSides[] = {
    {GRPC_ARG_KEEPALIVE_TIME_MS, 30'000},
    {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000},
    {"grpc.http2.ping_timeout_ms", 20'000},
    {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
    {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
    {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, kMaxMessageBytes},
};

std::string HostOf(const std::string& address) { return address.substr(0, address.rfind(':')); }

}  // namespace

absl::StatusOr<std::string> ParseAddress(const std::string& text) {
  const size_t colon = text.rfind(':');
  const std::string host = colon == std::string::npos ? "" : HostOf(text);
  const bool is_plain =
      host.find_first_of(host.starts_with('[') ? "/ " : "/: ") == std::string::npos;
  uint32_t port = 0;
  if (!is_plain || !absl::SimpleAtoi(text.substr(colon + 1), &port) || port > UINT16_MAX) {
    return Refused("'", text, "' is not an address; write HOST:PORT, such as 127.0.0.1:7470");
  }
  return absl::StrCat(host.empty() ? "127.0.0.1" : host, ":", port);
}

std::shared_ptr<grpc::Channel> Dial(const std::string& address) {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : kBothSides) arguments.SetInt(name, value);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // The proxy variables would otherwise catch loopback too.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  return grpc::CreateCustomChannel("dns:///" + address, grpc::InsecureChannelCredentials(),
                                   arguments);
}

absl::StatusOr<Listener> Listen(const std::string& address,
                                const std::vector<grpc::Service*>& services) {
  grpc::ServerBuilder builder;
  for (const auto& [name, value] : kBothSides) builder.AddChannelArgument(name, value);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
  // Otherwise a second server would share the port, and take some of the workers.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  int port = 0;
  builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port);
  for (grpc::Service* const service : services) builder.RegisterService(service);
  std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) {
    return Refused("cannot listen on ", address,
                   ": the port is in use, or the host is not this machine");
  }
  return Listener{std::move(server), absl::StrCat(HostOf(address), ":", port)};
}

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
}

absl::StatusOr<Holding> FromProto(const v1::Holding& holding) {
  const auto& clients = holding.clients();
  if (std::ranges::adjacent_find(clients, std::not_fn(NameLess)) != clients.end()) {
    return Refused("the clients of a dataset are repeated or out of order");
  }
  return Holding{
      {clients.begin(), clients.end()}, holding.clients_are_sites(), holding.fingerprint()};
}

}  // namespace tributary
