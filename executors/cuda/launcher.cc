#include "executors/cuda/launcher.h"

#include <algorithm>
#include <chrono>
#include <new>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/byte_count.h"

namespace tributary::cuda {
namespace {

constexpr size_t kMaxGraphs = 1024;
// Fewer launches than this take less time one by one than as a graph.
constexpr size_t kLeastInGraph = 3;
// Lanes with this much work between them fill any card.
constexpr int64_t kMostArenaBytes = int64_t{4} << 30;
// A lane holds about three times what a step gives: the weights, the last ones and their
// difference. The lanes together should hold no more than 60% of the memory.
constexpr int64_t kCapacityPerResult = 5;

}  // namespace

// The kernels of one stretch, for as many lanes as fit.
class Launcher::Launch {
 public:
  Launch(Launcher& launcher, const Card::Hold& hold, std::span<Request* const> requests)
      : launcher_(launcher),
        hold_(hold),
        memory_(*launcher.memory_),
        requests_(requests),
        stretch_(*requests[0]->stretch),
        width_(std::ssize(stretch_.columns)),
        number_(++launcher.launches_) {}

  // The next launch of the same lanes then gets the same addresses, and can replay a graph.
  ~Launch() {
    for (; !arenas_.empty(); arenas_.pop_back())
      memory_.Return(arenas_.back(), stretch_.arena_bytes);
    for (Block* const block : unfilled_) memory_.Displace(*block);
  }

  size_t Run() {
    if (stretch_.functions.empty()) Prepare();
    FindMemory();
    Upload();
    hold_.transfers().SetTable(table_);
    launcher_.profile_ || stretch_.launches.size() < kLeastInGraph ? Enqueue() : EnqueueAsGraph();
    for (const Request* const request : requests_.first(lanes_)) {
      for (const Request::Cell& cell : request->cells) {
        if (cell.is_written) cell.block->saved = {};
      }
    }
    return lanes_;
  }

 private:
  void Prepare() {
    std::vector<std::string_view> sources;
    sources.reserve(stretch_.launches.size());
    for (const KernelLaunch& launch : stretch_.launches) sources.push_back(launch.source);
    launcher_.Timed(hold_, "(compiling kernels)", {},
                    [&] { stretch_.functions = hold_.kernels().Load(sources); });
    launcher_.capacity_ = memory_.Capacity(hold_);
    int64_t results = 1;
    for (const Stretch::Result& result : stretch_.results)
      results += result.spec.size() * static_cast<int64_t>(Width(result.spec.dtype));
    launcher_.lanes_->Limit(launcher_.capacity_ / (kCapacityPerResult * results));
  }

  void FindMemory() {
    const int64_t by_arena =
        std::min(launcher_.capacity_ / 4, kMostArenaBytes) / (stretch_.arena_bytes + 1);
    const int64_t by_table = Transfers::kTableWords / width_;
    if (by_table == 0) throw Error("limit", "the code has too many arrays for one launch on a GPU");
    const size_t most = std::clamp<int64_t>(std::min(by_arena, by_table), 1, std::ssize(requests_));
    for (int shortages = 0; lanes_ < most;) {
      if (AddLane(*requests_[lanes_])) {
        ++lanes_;
      } else if (++shortages == 1) {
        memory_.DisplaceSaved(number_);
      } else if (lanes_ > 0) {
        return;
      } else if (shortages == 2) {
        memory_.WithPlacedBlocks([&](auto blocks) { launcher_.Save(hold_, blocks); });
        memory_.DisplaceSaved(number_ + 1);
        launcher_.lanes_->Halve();
      } else {
        throw OutOfMemory();
      }
    }
  }

  // Changes nothing if there is no room.
  bool AddLane(const Request& request) {
    for (const Request::Cell& cell : request.cells) {
      if (cell.block != nullptr) cell.block->last_launch = number_;
    }
    const size_t before = unfilled_.size();
    const auto place = [&](const Request::Cell& cell) {
      if (cell.block == nullptr || cell.block->address != 0) return true;
      if (!memory_.Place(hold_, *cell.block)) return false;
      unfilled_.push_back(cell.block);
      return true;
    };
    const Address arena = memory_.Take(hold_, stretch_.arena_bytes);
    if (arena == 0) return false;
    if (!std::ranges::all_of(request.cells, place)) {
      for (; unfilled_.size() > before; unfilled_.pop_back()) memory_.Displace(*unfilled_.back());
      memory_.Return(arena, stretch_.arena_bytes);
      return false;
    }
    arenas_.push_back(arena);
    table_.push_back(arena);
    for (const Request::Cell& cell : std::span(request.cells).subspan(1))
      table_.push_back(cell.block != nullptr ? cell.block->address : cell.number);
    return true;
  }

  Error OutOfMemory() const {
    absl::flat_hash_set<const Block*> blocks;
    int64_t bytes = stretch_.arena_bytes;
    for (const Request::Cell& cell : requests_[0]->cells) {
      if (cell.block != nullptr && blocks.insert(cell.block).second) bytes += cell.block->bytes();
    }
    return Error("device-memory", "one client's step needs ", FormatBytes(bytes),
                 " on the GPU, but only ", FormatBytes(memory_.Capacity(hold_)), " of its ",
                 FormatBytes(launcher_.card_.info().memory), " are free and within the job's limit")
        .Help("give a smaller batch_size or micro_batch_size, or end other processes on the card")
        .At(stretch_.launches[0].location);
  }

  void Upload() {
    std::vector<Transfers::Piece> pieces;
    for (const Block* const block : unfilled_) {
      if (block->saved.defined() && block->size > 0)
        pieces.push_back({block->address, const_cast<void*>(block->saved.data()), block->bytes()});
    }
    if (!pieces.empty())
      launcher_.Timed(hold_, "(copying to the card)", {},
                      [&] { hold_.transfers().Upload(pieces); });
    unfilled_.clear();
  }

  Address At(size_t lane, Word place) const {
    return table_[lane * width_ + (place >> kernels::kColumnShift)] +
           (place & kernels::kOffsetMask);
  }

  void Enqueue() {
    std::vector<Word> arguments;
    for (size_t i = 0; i < stretch_.launches.size(); ++i) {
      const KernelLaunch& launch = stretch_.launches[i];
      const std::vector<Word>& words = launch.words;
      launcher_.Timed(hold_, launch.name, launch.location, [&] {
        if (launch.product) {
          for (size_t lane = 0; lane < lanes_; ++lane) {
            hold_.stream().Multiply(*launch.product, At(lane, words[0]), At(lane, words[1]),
                                    At(lane, words[2]));
          }
          return;
        }
        arguments.assign({hold_.transfers().table(), static_cast<Word>(width_)});
        arguments.insert(arguments.end(), words.begin(), words.end());
        hold_.stream().Launch(stretch_.functions[i], launch.blocks, static_cast<int>(lanes_),
                              launch.threads, arguments);
      });
    }
  }

  // Our kernels read their addresses from the table, so a graph fixes only those of cuBLAS.
  void EnqueueAsGraph() {
    std::vector<Word> fixed = {stretch_.id, lanes_};
    for (const KernelLaunch& launch : stretch_.launches) {
      for (size_t lane = 0; launch.product && lane < lanes_; ++lane) {
        for (const Word place : launch.words) fixed.push_back(At(lane, place));
      }
    }
    if (launcher_.graphs_.size() == kMaxGraphs) launcher_.DestroyGraphs(hold_);
    const auto [known, is_new] = launcher_.graphs_.try_emplace(std::move(fixed));
    if (is_new) return Enqueue();
    if (known->second == nullptr) {
      // A capture runs nothing, so after a failed one the kernels can still be launched one by one.
      const auto capture = [this] { return hold_.stream().Capture([this] { Enqueue(); }); };
      known->second = Catch(kFailed, capture).value_or(nullptr);
    }
    known->second != nullptr ? hold_.stream().Replay(known->second) : Enqueue();
  }

  Launcher& launcher_;
  const Card::Hold& hold_;
  Memory& memory_;
  const std::span<Request* const> requests_;
  const Stretch& stretch_;
  const int64_t width_;
  const uint64_t number_;

  size_t lanes_ = 0;
  std::vector<Word> table_;
  std::vector<Address> arenas_;
  std::vector<Block*> unfilled_;  // They have an address, but their elements are not there yet.
};

Launcher::Launcher(Card& card, int most_lanes, std::shared_ptr<Profile> profile,
                   std::shared_ptr<MemoryBudget> budget)
    : card_(card),
      profile_(std::move(profile)),
      budget_(std::move(budget)),
      memory_(std::make_shared<Memory>(card, budget_ ? budget_->limit() : INT64_MAX)),
      lanes_(std::make_shared<Lanes>(most_lanes, std::bind_front(&Launcher::Serve, this))) {}

Launcher::~Launcher() {
  Catch(kFailed, [this] { DestroyGraphs(Card::Hold(card_)); }).IgnoreError();
}

void Launcher::DestroyGraphs(const Card::Hold& hold) {
  for (const auto& [fixed, graph] : std::exchange(graphs_, {})) {
    if (graph != nullptr) hold.stream().Destroy(graph);
  }
}

void Launcher::Timed(const Card::Hold& hold, std::string_view name, const Location& location,
                     absl::FunctionRef<void()> work) const {
  if (profile_ == nullptr) return work();
  hold.stream().Synchronize();
  const auto start = std::chrono::steady_clock::now();
  work();
  hold.stream().Synchronize();
  profile_->Add(
      {std::string(name), Profile::LineOf(location), 1, std::chrono::steady_clock::now() - start});
}

void Launcher::Save(const Card::Hold& hold, std::span<Block* const> blocks) {
  absl::flat_hash_map<Block*, Tensor> copies;
  std::vector<Transfers::Piece> pieces;
  for (Block* const block : blocks) {
    if (block->saved.defined() || copies.contains(block)) continue;
    Tensor& copy = copies[block] = Tensor::Allocate({block->dtype, {block->size}});
    pieces.push_back({block->address, copy.mutable_data(), block->bytes()});
  }
  if (pieces.empty()) return;
  Timed(hold, "(copying from the card)", {}, [&] { hold.transfers().Download(pieces); });
  for (auto& [block, copy] : copies) block->saved = std::move(copy);
}

void Launcher::Fetch(const Card::Hold& hold, std::span<Request* const> requests) {
  std::vector<Block*> blocks;
  for (const Request* const request : requests) {
    for (const Request::Cell& cell : request->cells) blocks.push_back(cell.block);
  }
  Save(hold, blocks);
  for (Request* const request : requests) {
    for (const Request::Cell& cell : request->cells) request->copies.push_back(cell.block->saved);
  }
}

size_t Launcher::Serve(std::span<Request* const> requests) {
  std::optional<Error> failure;
  try {
    const MemoryBudget::Scope budget(budget_);
    const Card::Hold hold(card_);
    if (requests[0]->stretch != nullptr) return Launch(*this, hold, requests).Run();
    Fetch(hold, requests);
  } catch (const Error& error) {
    failure = error;
  } catch (const std::bad_alloc&) {
    failure = Error("device-memory", "the host has no memory left for the GPU's arrays");
  }
  for (Request* const request : requests) request->failure = failure;
  return requests.size();
}

}  // namespace tributary::cuda
