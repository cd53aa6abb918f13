#ifndef TRIBUTARY_RUNTIME_REMOTE_REMOTE_FUTURE_H_
#define TRIBUTARY_RUNTIME_REMOTE_REMOTE_FUTURE_H_

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "base/error.h"
#include "runtime/remote/connection.h"
#include "transport/messages.h"
#include "transport/requests.h"

// The replies of a worker, which the server checks as it reads them.
namespace tributary {

// One job on one connection.
struct Route {
  v1::ToWorker Message() const {
    v1::ToWorker message;
    message.set_job(job);
    return message;
  }
  // Names the worker on a line of its own, so that a located message still starts its line.
  absl::Status Blame(const absl::Status& status) const {
    return {status.code(),
            absl::StrCat(status.message(), "\nnote: on worker ", connection->info().name)};
  }

  // From now on, passes the records for `port` to the worker, which must have been sent `request`.
  void Connect(const SwitchboardPort& port, uint64_t request) const {
    port.switchboard->Connect(port.member, [route = *this, request](int from, std::string bytes) {
      v1::ToWorker message = route.Message();
      v1::Record& record = *message.mutable_record();
      record.set_request(request);
      record.set_member(from);
      record.set_content(std::move(bytes));
      route.connection->Send(std::move(message));
    });
  }

  std::shared_ptr<Connection> connection;
  uint64_t job;
  const MemoryBudget* memory;  // Null if the job's tensors may take any amount.
};

// A reader knows the reply to one kind of request. Bytes is the size of the payload if that is
// known in advance, once the worker has given up that many subrounds. MostBytes bounds it. Describe
// names the reply in a rejection, and Read throws an Error.
struct RangeReader {
  using Reply = RangeResult;

  std::optional<int64_t> MostBytes() const { return layout.MostBytes(); }
  std::optional<int64_t> Bytes(int given_up) const { return layout.Bytes(given_up); }
  std::string Describe(std::string_view worker) const {
    return absl::StrCat("the partial of worker ", worker, ", which should be ", layout.partial());
  }
  RangeResult Read(const v1::FromWorker::Reply& reply, int given_up, PayloadReader& payload) const {
    if (!reply.has_subrounds_done()) throw Error("malformed", "it is no subround's result");
    return {layout.Read(reply.subrounds_done(), given_up, payload), fetch};
  }

  ResultLayout layout;
  decltype(RangeResult::fetch) fetch;
};

struct SubroundReader {
  using Reply = SubroundResult;

  std::optional<int64_t> MostBytes() const { return range.MostBytes(); }
  std::optional<int64_t> Bytes(int given_up) const { return range.Bytes(given_up); }
  std::string Describe(std::string_view worker) const { return range.Describe(worker); }
  SubroundResult Read(const v1::FromWorker::Reply& reply, int given_up,
                      PayloadReader& payload) const {
    return std::move(range.Read(reply, given_up, payload).parts[0]);
  }

  RangeReader range;
};

struct PieceReader {
  using Reply = Value;

  std::optional<int64_t> MostBytes() const { return ir::StaticBytes(type); }
  std::optional<int64_t> Bytes(int /*given_up*/) const { return MostBytes(); }
  std::string Describe(std::string_view worker) const {
    return absl::StrCat("a piece of the partial of worker ", worker);
  }
  Value Read(const v1::FromWorker::Reply& reply, int /*given_up*/, PayloadReader& payload) const {
    if (!reply.has_piece_sent()) throw Error("malformed", "it is another kind of reply");
    return payload.Read(type);
  }

  ir::Type type;
};

struct SumReader {
  using Reply = SumReply;

  std::optional<int64_t> MostBytes() const { return std::nullopt; }
  std::optional<int64_t> Bytes(int /*given_up*/) const { return std::nullopt; }
  std::string Describe(std::string_view worker) const {
    return absl::StrCat("the answer of worker ", worker, " to a secure sum");
  }
  SumReply Read(const v1::FromWorker::Reply& reply, int /*given_up*/,
                PayloadReader& payload) const {
    if (!reply.has_sum_answered()) throw Error("malformed", "it is another kind of reply");
    return {ReadSumMessage(payload)};
  }
};

struct DealReader {
  using Reply = std::monostate;

  std::optional<int64_t> MostBytes() const { return 0; }
  std::optional<int64_t> Bytes(int /*given_up*/) const { return 0; }
  std::string Describe(std::string_view worker) const {
    return absl::StrCat("the reply of worker ", worker);
  }
  std::monostate Read(const v1::FromWorker::Reply& /*reply*/, int /*given_up*/,
                      PayloadReader& /*payload*/) const {
    throw Error("malformed", "a dealer replies only if it fails");
  }
};

struct Expectation {
  // Whether the worker sends the reply without being asked.
  bool is_pulled = true;
  bool is_computed = false;
  int subrounds = 1;
  // Where the worker's records go, if the request is part of a joint stage.
  SwitchboardPort port;
};

// It must exist before its request is sent, or the connection could drop the reply.
template <typename Reader>
class RemoteFuture final : public Future<typename Reader::Reply> {
  using Reply = typename Reader::Reply;

 public:
  RemoteFuture(Route route, uint64_t request, Reader reader, const Expectation& expectation = {})
      : route_(std::move(route)),
        request_(request),
        reader_(std::move(reader)),
        expected_(route_.connection->Expect(
            route_.job, request,
            std::min(reader_.MostBytes().value_or(INT64_MAX),
                     route_.memory != nullptr ? route_.memory->limit() : INT64_MAX),
            expectation.port)),
        subrounds_(expectation.subrounds),
        is_pulled_(expectation.is_pulled) {
    expected_->is_computed = expectation.is_computed;
  }
  ~RemoteFuture() override { route_.connection->StopExpecting(route_.job, request_); }

  void Prefetch() override {
    if (std::exchange(is_pulled_, true)) return;
    v1::ToWorker message = route_.Message();
    message.set_pull(request_);
    route_.connection->Send(std::move(message));
  }

  bool IsComputed() const override {
    const std::optional<absl::Status> status = expected_->reply.status();
    return status ? status->ok() : expected_->is_computed.load();
  }

  AnyFuture::Progress progress() const override {
    return {std::min(expected_->finished.load(), subrounds_),
            may_shorten_ ? std::min(expected_->given_up.load(), subrounds_ - 1) : 0};
  }

  void AskToShorten() override {
    may_shorten_ = true;
    v1::ToWorker message = route_.Message();
    message.set_shorten(request_);
    route_.connection->Send(std::move(message));
  }

 private:
  std::optional<absl::StatusOr<Reply>> Receive(absl::Duration limit) override {
    Prefetch();
    std::optional<absl::StatusOr<Envelope<v1::FromWorker>>> reply = expected_->reply.Take(limit);
    if (!reply) return std::nullopt;
    if (!reply->ok()) return reply->status();
    return Unpack(**std::move(reply));
  }

  absl::StatusOr<Reply> Unpack(Envelope<v1::FromWorker> envelope) const {
    const v1::FromWorker::Reply& reply = envelope.message.reply();
    if (reply.has_failure()) return route_.Blame(FromProto(reply.failure()));
    const std::string& worker = route_.connection->info().name;
    const auto sent = static_cast<int64_t>(envelope.message.payload_bytes() & INT64_MAX);
    const int given_up = progress().given_up;
    try {
      if (const std::optional<int64_t> bytes = reader_.Bytes(given_up); bytes && sent != *bytes)
        throw Error("malformed", "it has ", sent, " bytes, not ", *bytes);
      PayloadReader payload(std::move(envelope.payload));
      Reply read = reader_.Read(reply, given_up, payload);
      payload.ExpectEnd();
      return read;
    } catch (const Error& error) {
      if (error.code() == MemoryBudget::kCode)
        return Failed(error.Render(), "\nnote: for the result of worker ", worker);
      return absl::UnavailableError(
          absl::StrCat("rejected ", reader_.Describe(worker), ": ", error.what()));
    }
  }

  const Route route_;
  const uint64_t request_;
  const Reader reader_;
  const std::shared_ptr<Connection::Expected> expected_;
  const int subrounds_;
  bool is_pulled_;
  bool may_shorten_ = false;
};

}  // namespace tributary

#endif  // TRIBUTARY_RUNTIME_REMOTE_REMOTE_FUTURE_H_
