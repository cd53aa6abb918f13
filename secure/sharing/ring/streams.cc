#include "secure/sharing/ring/streams.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/error.h"
#include "secure/sharing/ring/wide.h"

namespace tributary::secret {
namespace {

constexpr int64_t kWordBytes = sizeof(int64_t);

Ring Filled(const Dims& dims, Sharing sharing, absl::FunctionRef<void(void*, size_t)> fill) {
  const auto next = [&] {
    Words words = AllocateWords(dims);
    fill(words.mutable_data(), words.bytes().size());
    return words;
  };
  Words low = next();
  return sharing == Sharing::kRing ? FromHalves(std::move(low), next()) : low;
}

// `next` gives the bytes of at least one word, and at most as many as it is asked for.
void Absorb(kernels::Fold fold, Ring& total, absl::FunctionRef<std::string_view(int64_t)> next) {
  const auto absorb = [&](Words words, int64_t* upper) {
    for (int64_t done = 0; done < words.size();) {
      const std::string_view bytes = next(words.size() - done);
      const int64_t count = std::ssize(bytes) / kWordBytes;
      if (count == 0) throw Error("secret-channel", "a message ends in the middle of a number");
      kernels::FoldInto(fold, words.mutable_data<int64_t>() + done, bytes.data(), count,
                        upper != nullptr ? upper + done : nullptr);
      done += count;
    }
  };
  if (total.is_dense()) return absorb(total, nullptr);
  Words high = High(total);
  absorb(Low(total), high.mutable_data<int64_t>());
  absorb(high, nullptr);
}

}  // namespace

Ring Draw(SharedRandomness& randomness, const Dims& dims, Sharing sharing) {
  return Filled(dims, sharing, [&](void* bytes, size_t count) { randomness.Fill(bytes, count); });
}

Ring Receive(Channel& channel, int member, const Dims& dims, Sharing sharing) {
  return Filled(dims, sharing,
                [&](void* bytes, size_t count) { channel.Read(member, bytes, count); });
}

void Send(Channel& channel, int member, const Ring& share) {
  channel.Write(member, Low(share).bytes());
  if (!share.is_dense()) channel.Write(member, High(share).bytes());
}

void DrawInto(SharedRandomness& randomness, kernels::Fold fold, Ring& total) {
  std::array<char, 2048 * kWordBytes> bytes;
  Absorb(fold, total, [&](int64_t words) {
    const size_t count = std::min(words * kWordBytes, std::ssize(bytes));
    randomness.Fill(bytes.data(), count);
    return std::string_view(bytes.data(), count);
  });
}

void ReceiveInto(Channel& channel, int member, kernels::Fold fold, Ring& total) {
  Absorb(fold, total, [&](int64_t words) { return channel.ReadSome(member, words * kWordBytes); });
}

}  // namespace tributary::secret
