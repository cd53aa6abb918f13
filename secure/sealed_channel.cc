#include "secure/sealed_channel.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/error.h"
#include "secure/ciphers.h"

namespace tributary {
namespace {

// Records are small enough that one can travel while the next is sealed, and large enough to hide
// the few thread switches that each costs the server.
constexpr size_t kRecordBytes = 1 << 20;

class SealedChannel final : public Channel {
 public:
  SealedChannel(Endpoint endpoint, std::string id, const std::vector<std::string>& secrets)
      : endpoint_(std::move(endpoint)), id_(std::move(id)) {
    for (int other = 0; other < std::ssize(secrets); ++other) {
      const auto key = [&](const auto&... purpose) {
        return DeriveKey(secrets[other], id_, absl::StrCat(purpose...));
      };
      peers_.push_back({RecordCipher(key("records from ", self()), RecordCipher::Use::kSeal),
                        RecordCipher(key("records from ", other), RecordCipher::Use::kOpen),
                        KeyStream(key("randomness"))});
    }
  }

  int self() const override { return endpoint_.self(); }
  int parties() const override { return endpoint_.parties(); }
  std::string id() const override { return id_; }
  SharedRandomness& RandomnessWith(int member) override { return peers_[member].randomness; }

  void Write(int to, std::string_view bytes) override {
    std::string& record = peers_[to].unsent;
    while (!bytes.empty()) {
      const std::string_view part = bytes.substr(0, kRecordBytes - record.size());
      record.reserve(record.size() + part.size() + RecordCipher::kTagBytes);
      record += part;
      bytes.remove_prefix(part.size());
      if (record.size() == kRecordBytes) Flush(to);
    }
  }

  void Flush(int to) override {
    Peer& peer = peers_[to];
    if (peer.unsent.empty()) return;
    peer.sealer.Seal(peer.unsent);
    endpoint_.Send(to, std::exchange(peer.unsent, {}));
  }

  std::string_view ReadSome(int from, size_t most) override {
    Peer& peer = peers_[from];
    while (peer.read == peer.received.size()) {
      peer.received = endpoint_.Receive(from);
      peer.read = 0;
      if (peer.received.size() <= kRecordBytes + RecordCipher::kTagBytes &&
          peer.opener.Open(peer.received) && peer.received.size() % sizeof(uint64_t) == 0) {
        continue;
      }
      peer.received.clear();
      throw Error("secret-channel", "a message from ",
                  from == dealer() ? "the dealer" : absl::StrCat("party ", from),
                  " was changed, dropped or forged on its way");
    }
    const std::string_view part = std::string_view(peer.received).substr(peer.read, most);
    peer.read += part.size();
    return part;
  }

 private:
  struct Peer {
    RecordCipher sealer;
    RecordCipher opener;
    KeyStream randomness;
    std::string unsent;
    std::string received;
    size_t read = 0;
  };

  const Endpoint endpoint_;
  const std::string id_;
  std::vector<Peer> peers_;  // Indexed by member.
};

}  // namespace

std::unique_ptr<Channel> MakeSealedChannel(Endpoint endpoint, std::string id,
                                           const std::vector<std::string>& secrets) {
  return std::make_unique<SealedChannel>(std::move(endpoint), std::move(id), secrets);
}

}  // namespace tributary
