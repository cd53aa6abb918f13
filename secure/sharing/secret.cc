#include "secure/sharing/secret.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/options.h"
#include "secure/sharing/kind.h"
#include "secure/sharing/storage.h"
#include "tensor/core_functions.h"

namespace tributary::secret {
namespace {

using kernels::Fold;

[[noreturn]] void Malformed() { throw Error("secret-channel", "a party sent a malformed message"); }

// Encodes the dtype, the rank and the dimensions of each tensor.
Dims Describe(const Tensors& tensors) {
  Dims words;
  for (const Tensor& x : tensors) {
    words.insert(words.end(), {StoredNumber(x.dtype()), x.rank()});
    words.insert(words.end(), x.dims().begin(), x.dims().end());
  }
  return words;
}

std::vector<TensorSpec> ReadSpecs(std::span<const int64_t> words) {
  std::vector<TensorSpec> specs;
  while (!words.empty()) {
    const DType dtype = DTypeStoredAs(words[0]).value_or(DType::kString);
    if (words.size() < 2 || dtype == DType::kString ||
        static_cast<uint64_t>(words[1]) > words.size() - 2) {
      Malformed();
    }
    const std::span dims = words.subspan(2, words[1]);
    const TensorSpec& spec = specs.emplace_back(dtype, Dims(dims.begin(), dims.end()));
    CheckValid(spec);
    if (!spec.is_static()) Malformed();
    words = words.subspan(2 + dims.size());
  }
  return specs;
}

// Tells every party the plain value, for a session that checks numerics.
Tensor PlainValue(Channel& channel, int owner, const TensorSpec& spec, const Tensor& own) {
  const DType dtype = IsFloating(spec.dtype) ? DType::kFloat64 : DType::kInt64;
  Tensor plain =
      owner == channel.self() ? AsType(own, dtype) : Tensor::Allocate({dtype, spec.dims});
  if (owner != channel.self()) channel.Read(owner, plain.mutable_data(), plain.bytes().size());
  for (int party = 0; owner == channel.self() && party < channel.parties(); ++party) {
    if (party == owner) continue;
    channel.Write(party, plain.bytes());
    channel.Flush(party);
  }
  return IsFloating(dtype) ? plain : AsType(plain, spec.dtype);
}

Tensor Split(Channel& channel, int owner, const TensorSpec& spec, const Tensor& own) {
  Secret::Parts parts(owner == channel.self() ? Encode(own, FractionBits()) + 0
                                              : Draw(channel.RandomnessWith(owner), spec.dims),
                      InputExtent(spec.dtype));
  for (int party = 0; owner == channel.self() && party < channel.parties(); ++party) {
    if (party != owner) DrawInto(channel.RandomnessWith(party), Fold::kSubtract, parts.share);
  }
  if (Session::Current().settings().check_numerics)
    parts.plain = PlainValue(channel, owner, spec, own);
  return FromShare(std::move(parts), spec.dtype);
}

Tensors Decoded(Tensors sums, const Tensors& secrets) {
  for (size_t i = 0; i < sums.size(); ++i)
    sums[i] = Decode(sums[i], secrets[i].dtype(), FractionBits());
  return sums;
}

void CheckParty(const Channel& channel, int party) {
  if (party < 0 || party >= channel.parties())
    throw Error("secret", "there is no party ", party, " among ", channel.parties());
}

}  // namespace

void CheckInput(const Tensor& x, const std::string& name) {
  if (!x.is_dense() || x.dtype() == DType::kString)
    throw Error("type", "only arrays of numbers and booleans can be shared, not ", x.spec());
  const bool is_float = IsFloating(x.dtype());
  const Tensor wide = Abs(AsType(x.Detach(), DType::kFloat64));
  const double limit = is_float ? ValueLimit(FractionBits()) : std::ldexp(1.0, kIntegerBits);
  if (All(wide < limit).As<bool>()) return;
  if (!All(IsFinite(wide)).As<bool>()) {
    throw Error(kInputCode, name, " has an element that is not finite, so it cannot be shared")
        .Help("a missing value is NaN: fill it in first, or set drop_missing");
  }
  throw Error(kInputCode, name, " has an element outside the range of a secret ", x.dtype(),
              ", whose magnitude must be below ", limit)
      .Help(is_float ? "scale it down first, or use fewer " + Option("fraction_bits") : "");
}

std::vector<Dims> Announce(const Dims& own) {
  Channel& channel = Session::Current().channel();
  for (int party = 0; party < channel.parties(); ++party) {
    if (party != channel.self())
      channel.SendMessage(
          party, {reinterpret_cast<const char*>(own.data()), own.size() * sizeof(int64_t)});
  }
  std::vector<Dims> all(channel.parties(), own);
  for (int party = 0; party < channel.parties(); ++party) {
    if (party == channel.self()) continue;
    const std::string message = channel.ReceiveMessage(party);
    all[party].resize(message.size() / sizeof(int64_t));
    std::memcpy(all[party].data(), message.data(), all[party].size() * sizeof(int64_t));
  }
  return all;
}

std::vector<Tensors> ShareAll(const Tensors& own) {
  for (const Tensor& x : own) CheckInput(x, "the input");
  Channel& channel = Session::Current().channel();
  std::vector<Tensors> all;
  for (const Dims& description : Announce(Describe(own))) {
    const int owner = static_cast<int>(all.size());
    Tensors& secrets = all.emplace_back();
    for (const TensorSpec& spec : ReadSpecs(description)) {
      const Tensor x = owner == channel.self() ? own[secrets.size()].Detach() : Tensor();
      secrets.push_back(Split(channel, owner, spec, x));
    }
  }
  return all;
}

Tensor Share(const Tensor& x, int owner) {
  const Channel& channel = Session::Current().channel();
  CheckParty(channel, owner);
  const Tensors shared = ShareAll(owner == channel.self() ? Tensors{x} : Tensors())[owner];
  if (shared.size() != 1) throw Error("secret", "the parties differ on who the owner is");
  return shared[0];
}

Tensors FreshShares(const Tensors& secrets) {
  Tensors shares;
  for (const Tensor& x : secrets) shares.push_back(ToDecode(x));
  Ranges().Verify();
  for (Words& share : shares) share = Refreshed(share);
  return shares;
}

Tensors Reveal(const Tensors& secrets) {
  return Decoded(Session::Current().Open(FreshShares(secrets)), secrets);
}

Tensor Reveal(const Tensor& secret) { return Reveal(Tensors{secret})[0]; }

Tensors RevealTo(const Tensors& secrets, int party) {
  Channel& channel = Session::Current().channel();
  CheckParty(channel, party);
  Tensors shares = FreshShares(secrets);
  if (party != channel.self()) {
    for (const Words& share : shares) Send(channel, party, share);
    channel.Flush(party);
    return {};
  }
  for (int other = 0; other < channel.parties(); ++other) {
    if (other == party) continue;
    for (Words& share : shares) ReceiveInto(channel, other, Fold::kAdd, share);
  }
  return Decoded(std::move(shares), secrets);
}

}  // namespace tributary::secret
