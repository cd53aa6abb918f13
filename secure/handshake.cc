#include "secure/handshake.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/error.h"
#include "base/sha256.h"
#include "proto/sharing.pb.h"
#include "secure/ciphers.h"
#include "secure/sealed_channel.h"
#include "secure/signer.h"

namespace tributary {
namespace {

constexpr std::string_view kPurpose = "greeting";
constexpr uint32_t kVersion = 2;

class Meeting {
 public:
  Meeting(const Endpoint& endpoint, const Terms& terms, const Trust& trust)
      : endpoint_(endpoint), terms_(terms), signer_(trust), keys_(endpoint.parties() + 1) {
    keys_[endpoint.self()] = signer_.key();
  }

  std::string Greet() const {
    v1::Greeting body;
    body.set_member(endpoint_.self());
    body.set_parties(endpoint_.parties());
    body.set_version(kVersion);
    body.set_key(ephemeral_.PublicPart());
    body.mutable_terms()->insert(terms_.begin(), terms_.end());
    return signer_.Sign(kPurpose, body.SerializeAsString()).SerializeAsString();
  }

  // Returns the secret that this member shares with that one.
  std::string Accept(int member, const std::string& record) {
    v1::Signed greeting;
    v1::Greeting body;
    if (!greeting.ParseFromString(record) || !body.ParseFromString(greeting.body()) ||
        body.member() != member || body.parties() != endpoint_.parties()) {
      throw Error(Trust::kCode, "the greeting of ", NameOf(member), " is not for this meeting");
    }
    keys_[member] = signer_.Verify(
        kPurpose, greeting, IsDealer(member) ? Role::kDealer : Role::kWorker, NameOf(member));
    if (body.version() != kVersion) {
      throw Error(Trust::kCode, NameOf(member), " computes on secrets as another release does")
          .Help("run one release at all parties and at the dealer");
    }
    for (const auto& [name, value] : terms_) {
      const auto theirs = body.terms().find(name);
      if (IsDealer(member) || (theirs != body.terms().end() && theirs->second == value)) continue;
      throw Error(Trust::kCode, NameOf(endpoint_.self()), " and ", NameOf(member), " differ in ",
                  name);
    }
    return ephemeral_.SecretWith(body.key());
  }

  void CheckDealerIsApart() const {
    if (!keys_.back().empty() && std::ranges::count(keys_, keys_.back()) > 1)
      throw Error(Trust::kCode, "the dealer has the key of a party, and could unmask everything");
  }

 private:
  bool IsDealer(int member) const { return member == endpoint_.parties(); }
  std::string NameOf(int member) const {
    return IsDealer(member) ? "the dealer" : absl::StrCat("party ", member);
  }

  const Endpoint& endpoint_;
  const Terms& terms_;
  const Signer signer_;
  const EphemeralKey ephemeral_;
  std::vector<std::string> keys_;  // The fingerprint of each member's key.
};

}  // namespace

// The keys depend on every greeting, so members that were shown different ones cannot talk.
std::unique_ptr<Channel> Handshake(Endpoint endpoint, const Terms& terms, const Trust& trust) {
  Meeting meeting(endpoint, terms, trust);
  const std::string own = meeting.Greet();
  const int members = endpoint.parties() + 1;
  for (int member = 0; member < members; ++member) {
    if (member != endpoint.self()) endpoint.Send(member, own);
  }
  std::vector<std::string> secrets;
  absl::Cord transcript;
  for (int member = 0; member < members; ++member) {
    const bool is_own = member == endpoint.self();
    const std::string greeting = is_own ? own : endpoint.Receive(member);
    secrets.push_back(is_own ? "unused" : meeting.Accept(member, greeting));
    transcript.Append(Sha256(absl::Cord(greeting)));
  }
  meeting.CheckDealerIsApart();
  return MakeSealedChannel(std::move(endpoint), Sha256(transcript), secrets);
}

}  // namespace tributary
