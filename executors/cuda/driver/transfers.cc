#include "executors/cuda/driver/transfers.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "absl/cleanup/cleanup.h"

namespace tributary::cuda {
namespace {

constexpr int64_t kWordBytes = sizeof(Word);
constexpr int64_t kStagingBytes = 32 << 20;
// A large piece goes in parts, so that the card copies one while the host stages the next.
constexpr int64_t kPartBytes = 2 << 20;
constexpr int64_t kSmallBytes = 16 << 10;
constexpr size_t kLeastTogether = 4, kMostTogether = 1 << 15;
constexpr int64_t kRowWords = 3;

constexpr std::string_view kCopyKernel = R"(#include "executors/cuda/kernels/all.h"
using namespace tributary::kernels;
extern "C" __global__ void Run(const Arguments<1> arguments) { CopyWords(arguments.Row()); }
)";

int64_t WordsOf(int64_t bytes) { return (bytes + kWordBytes - 1) / kWordBytes; }

}  // namespace

Transfers::Transfers(const Stream& stream, KernelCache& kernels)
    : stream_(stream),
      kernels_(kernels),
      table_(stream.Allocate(kTableWords * kWordBytes)),
      staging_(stream.AllocatePinned(kStagingBytes)) {}

// The staging memory is used again only once the card is done with all of it.
std::byte* Transfers::Stage(int64_t bytes) {
  if (staged_ + bytes > kStagingBytes) Drain();
  std::byte* const memory = staging_ + staged_;
  staged_ += WordsOf(bytes) * kWordBytes;
  return memory;
}

void Transfers::Drain() {
  stream_.Synchronize();
  for (const Arrival& arrival : arrivals_) std::memcpy(arrival.to, arrival.from, arrival.bytes);
  arrivals_.clear();
  staged_ = 0;
}

void Transfers::SetTable(std::span<const Word> words) {
  MoveAlone({table_, const_cast<Word*>(words.data()), std::ssize(words) * kWordBytes}, true);
}

void Transfers::Upload(std::span<const Piece> pieces) { Move(pieces, true); }

void Transfers::Download(std::span<const Piece> pieces) {
  // After a failure the targets are gone.
  const absl::Cleanup forget = [this] { arrivals_.clear(); };
  Move(pieces, false);
  Drain();
}

void Transfers::Move(std::span<const Piece> pieces, bool is_upload) {
  std::vector<Piece> small;
  int64_t words = 0;
  for (const Piece& piece : pieces) {
    if (piece.bytes > kSmallBytes || pieces.size() < kLeastTogether) {
      MoveAlone(piece, is_upload);
      continue;
    }
    const int64_t more = kRowWords + WordsOf(piece.bytes);
    if (words + more > kTableWords || small.size() == kMostTogether) {
      MoveTogether(small, std::exchange(words, 0), is_upload);
      small.clear();
    }
    small.push_back(piece);
    words += more;
  }
  if (!small.empty()) MoveTogether(small, words, is_upload);
}

void Transfers::MoveAlone(const Piece& piece, bool is_upload) {
  for (int64_t done = 0; done < piece.bytes; done += kPartBytes) {
    const int64_t bytes = std::min(kPartBytes, piece.bytes - done);
    std::byte* const staged = Stage(bytes);
    std::byte* const host = static_cast<std::byte*>(piece.host) + done;
    if (is_upload) {
      std::memcpy(staged, host, bytes);
      stream_.CopyToCard(piece.card + done, staged, bytes);
    } else {
      stream_.CopyToHost(staged, piece.card + done, bytes);
      arrivals_.push_back({host, staged, bytes});
    }
  }
}

// The table has a row for each piece, and then their bytes. A kernel copies between those and the
// pieces' own places.
void Transfers::MoveTogether(std::span<const Piece> pieces, int64_t words, bool is_upload) {
  const Stream::Function copy = kernels_.Load({&kCopyKernel, 1})[0];
  const int64_t bytes = words * kWordBytes, first = std::ssize(pieces) * kRowWords * kWordBytes;
  std::byte* const staged = Stage(bytes);
  auto* row = reinterpret_cast<Word*>(staged);
  int64_t offset = first;
  for (const Piece& piece : pieces) {
    *row++ = is_upload ? piece.card : table_ + offset;
    *row++ = is_upload ? table_ + offset : piece.card;
    *row++ = WordsOf(piece.bytes);
    if (is_upload) {
      std::memcpy(staged + offset, piece.host, piece.bytes);
    } else {
      arrivals_.push_back({piece.host, staged + offset, piece.bytes});
    }
    offset += WordsOf(piece.bytes) * kWordBytes;
  }
  stream_.CopyToCard(table_, staged, is_upload ? bytes : first);
  stream_.Launch(copy, 1, static_cast<int>(pieces.size()), kernels::kThreads,
                 std::array<Word, 3>{table_, kRowWords, 0});
  if (!is_upload) stream_.CopyToHost(staged + first, table_ + first, bytes - first);
}

}  // namespace tributary::cuda
