#include "secure/handshake.h"

#include <openssl/err.h>

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/error.h"
#include "base/sha256.h"
#include "proto/sharing.pb.h"
#include "secure/ciphers.h"
#include "secure/sealed_channel.h"

namespace tributary {
namespace {

// So that a signature made here means nothing anywhere else.
std::string Signed(const v1::Greeting& greeting) {
  return "tributary greeting\n" + greeting.body();
}

template <typename T>
T Require(absl::StatusOr<T> result) {
  if (!result.ok()) throw Error(Trust::kCode, result.status().message());
  return *std::move(result);
}

class Meeting {
 public:
  Meeting(const Endpoint& endpoint, const Terms& terms, const Trust& trust)
      : endpoint_(endpoint), terms_(terms), trust_(trust), keys_(endpoint.parties() + 1) {
    if (!trust.credentials && (trust.peers || trust.dealers))
      throw Error(Trust::kCode, "keys are pinned, but with --insecure no one shows a key");
    if (!trust.credentials) return;
    own_key_ = Require(x509::ParseKey(trust.credentials->key));
    authority_ = Require(x509::ParseCertificate(trust.credentials->authority));
    keys_[endpoint.self()] = x509::Fingerprint(*own_key_);
  }

  std::string Greet() const {
    v1::Greeting::Body body;
    body.set_member(endpoint_.self());
    body.set_parties(endpoint_.parties());
    body.set_key(ephemeral_.PublicPart());
    body.mutable_terms()->insert(terms_.begin(), terms_.end());
    v1::Greeting greeting;
    greeting.set_body(body.SerializeAsString());
    if (trust_.credentials) {
      greeting.set_certificate(trust_.credentials->certificate);
      greeting.set_signature(Sign(Signed(greeting), *own_key_));
    }
    return greeting.SerializeAsString();
  }

  // Returns the secret that this member shares with that one.
  std::string Accept(int member, const std::string& record) {
    v1::Greeting greeting;
    v1::Greeting::Body body;
    if (!greeting.ParseFromString(record) || !body.ParseFromString(greeting.body()) ||
        body.member() != member || body.parties() != endpoint_.parties()) {
      throw Error(Trust::kCode, "the greeting of ", NameOf(member), " is not for this meeting");
    }
    if (trust_.credentials) Authenticate(member, greeting);
    for (const auto& [name, value] : terms_) {
      const auto theirs = body.terms().find(name);
      if (IsDealer(member) || (theirs != body.terms().end() && theirs->second == value)) continue;
      throw Error(Trust::kCode, NameOf(endpoint_.self()), " and ", NameOf(member), " differ in ",
                  name);
    }
    return ephemeral_.SecretWith(body.key());
  }

  void CheckDealerIsApart() const {
    if (trust_.credentials && std::ranges::count(keys_, keys_.back()) > 1)
      throw Error(Trust::kCode, "the dealer has the key of a party, and could unmask everything");
  }

 private:
  bool IsDealer(int member) const { return member == endpoint_.parties(); }
  std::string NameOf(int member) const {
    return IsDealer(member) ? "the dealer" : absl::StrCat("party ", member);
  }

  void Authenticate(int member, const v1::Greeting& greeting) {
    const absl::StatusOr<x509::Certificate> parsed = x509::ParseCertificate(greeting.certificate());
    X509* const certificate = parsed.ok() ? parsed->get() : nullptr;
    if (certificate == nullptr ||
        X509_verify(certificate, X509_get0_pubkey(authority_.get())) != 1 ||
        !IsSignedBy(Signed(greeting), greeting.signature(), *X509_get0_pubkey(certificate))) {
      ERR_clear_error();
      throw Error(Trust::kCode, NameOf(member), " did not sign with a key of this authority's");
    }
    const Identity holder = Require(x509::IdentityOf(*certificate));
    const std::string who = absl::StrCat(NameOf(member), " (", holder.name, ")");
    if (holder.role != (IsDealer(member) ? Role::kDealer : Role::kWorker))
      throw Error(Trust::kCode, who, " has the role ", tributary::NameOf(holder.role));
    if (const absl::Status standing = trust_.credentials->CheckStanding(holder); !standing.ok())
      throw Error(Trust::kCode, standing.message());
    const std::string& key = keys_[member] = x509::Fingerprint(*X509_get0_pubkey(certificate));
    const auto& pinned = IsDealer(member) ? trust_.dealers : trust_.peers;
    if (!pinned || pinned->contains(key) || key == keys_[endpoint_.self()]) return;
    throw Error(Trust::kCode, who, " has the key ", key, ", which is not among the policy's ",
                IsDealer(member) ? "dealers" : "peers");
  }

  const Endpoint& endpoint_;
  const Terms& terms_;
  const Trust& trust_;
  const EphemeralKey ephemeral_;
  x509::Key own_key_;
  x509::Certificate authority_;
  std::vector<std::string> keys_;  // The fingerprint of each member's.
};

}  // namespace

// The keys depend on every greeting, so members that were shown different ones cannot talk.
std::unique_ptr<Channel> Meet(Endpoint endpoint, const Terms& terms, const Trust& trust) {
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
