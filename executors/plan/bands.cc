#include "executors/plan/bands.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "tensor/cpu/tiling.h"
#include "tensor/diagnostics.h"

namespace tributary::plan {
namespace {

// Smaller values stay in the cache anyway.
constexpr int64_t kLeastBytes = 64 << 10;
// A slab of a band's largest value has this many bytes if it can, and at most that many.
constexpr int64_t kSlabBytes = 32 << 10, kMostSlabBytes = 256 << 10;
constexpr int64_t kLeastItems = 16;
// What every slab reads whole, such as weights, has at most this many.
constexpr int64_t kMostSharedBytes = 384 << 10;
// A value this large is cheaper to compute again than to fetch. One that takes a product must be
// larger, since only memory is saved.
constexpr int64_t kRecomputedElements = 1 << 16, kRecomputedProductBytes = 4 << 20;
// These keep the time for planning in proportion to the number of calls.
constexpr size_t kMostCalls = 32, kMostSkipped = 24;

bool IsDivided(const KernelCall& call, size_t operand) {
  return call.kernel.work != nullptr && call.kernel.work->input_bytes[operand] > 0;
}

// Whether each item is much larger than the parts of several operands that it is made from.
bool Expands(const KernelCall& call) {
  const ItemWork& work = *call.kernel.work;
  return call.inputs.size() > 1 && std::ranges::count(work.input_bytes, 0) == 0 &&
         work.output_bytes >=
             2 * std::accumulate(work.input_bytes.begin(), work.input_bytes.end(), int64_t{0});
}

// The bytes of the largest value that the call divides into items.
int64_t LargestOf(const KernelCall& call) {
  const ItemWork& work = *call.kernel.work;
  int64_t most = work.output_bytes;
  for (const int64_t bytes : work.input_bytes) most = std::max(most, bytes);
  return most * work.items;
}

// The measures of a band's calls.
struct Extent {
  Extent With(const KernelCall& call, const std::vector<Slot>& slots) const {
    const ItemWork& work = *call.kernel.work;
    Extent next = {std::gcd(items, work.items), std::max(largest, LargestOf(call)), shared,
                   std::min(most_slabs, std::max<int64_t>(work.items / work.step, 1))};
    for (size_t i = 0; i < call.inputs.size(); ++i)
      next.shared += IsDivided(call, i) ? 0 : slots[call.inputs[i]].bytes();
    return next;
  }

  int64_t Slab() const {
    return std::max(kSlabBytes / (largest / items), (items + most_slabs - 1) / most_slabs);
  }
  int64_t SlabBytes() const { return Slab() * (largest / items); }

  int64_t items = 0, largest = 0, shared = 0, most_slabs = INT32_MAX;
};

// A band, by the numbers that its calls had at first.
struct Group {
  std::vector<int> calls;
  Extent extent;
  // Some calls repeat those of earlier bands. They write these copies of those bands' slots.
  absl::flat_hash_map<int, int> copies;
};

class Banding {
 public:
  Banding(Schedule& schedule, bool keeps_lines)
      : slots_(schedule.slots),
        calls_(std::move(schedule.calls)),
        keeps_lines_(keeps_lines),
        is_placed_(calls_.size()) {}

  void WriteTo(Schedule& schedule) {
    for (int i = 0; i < std::ssize(calls_); ++i) {
      if (!is_placed_[i]) IsLarge(calls_[i]) ? Grow(i) : Place({{i}});
    }
    Recompute();
    schedule.calls.clear();
    for (const Group& group : groups_) {
      const std::vector<int>& calls = group.calls;
      const Extent& extent = group.extent;
      Band& band = schedule.bands.emplace_back(static_cast<int>(schedule.calls.size()));
      for (const int call : calls) schedule.calls.push_back(std::move(calls_[call]));
      band.end = static_cast<int>(schedule.calls.size());
      if (calls.size() > 1)
        std::tie(band.items, band.slab) =
            std::pair(extent.items, std::min(extent.Slab(), extent.items));
    }
  }

 private:
  static bool IsLarge(const KernelCall& call) {
    return call.kernel.work != nullptr && !call.can_fail && call.kernel.work->items > 1 &&
           LargestOf(call) >= kLeastBytes;
  }

  void Place(Group group) {
    for (const int call : group.calls) is_placed_[call] = true;
    groups_.push_back(std::move(group));
  }

  bool Fits(const Group& group, const KernelCall& call) const {
    const KernelCall& first = calls_[group.calls[0]];
    if (keeps_lines_ && Profile::LineOf(first.location) != Profile::LineOf(call.location))
      return false;
    const Extent next = group.extent.With(call, slots_);
    // A band that expands saves memory, however large its slabs are.
    if (Expands(first) && next.items == group.extent.items) return true;
    // A call with a few large items would leave many threads without a slab.
    return next.items >=
               std::min(kLeastItems, std::max(group.extent.items, call.kernel.work->items)) &&
           next.SlabBytes() <= kMostSlabBytes && next.shared <= kMostSharedBytes;
  }

  // Starts a band at this call, and adds the later ones that share a value with it. The calls
  // between them run after the band, unless it needs them.
  void Grow(int first) {
    Group group;
    absl::flat_hash_set<int> made,
        divided;                       // The slots that the band writes, and all that it divides.
    absl::flat_hash_set<int> blocked;  // The slots that must wait for the band.
    absl::flat_hash_map<int, int> waiting;  // The call for each other slot that is not yet written.
    const auto add = [&](int index) {
      const KernelCall& call = calls_[index];
      for (size_t i = 0; i < call.inputs.size(); ++i) {
        PlaceEarly(call.inputs[i], waiting);
        if (IsDivided(call, i)) divided.insert(call.inputs[i]);
      }
      made.insert(call.output);
      divided.insert(call.output);
      group.calls.push_back(index);
      group.extent = group.extent.With(call, slots_);
    };
    add(first);
    size_t skipped = 0;
    for (int index = first + 1;
         index < std::ssize(calls_) && skipped < kMostSkipped && group.calls.size() < kMostCalls;
         ++index) {
      if (is_placed_[index]) continue;
      const KernelCall& call = calls_[index];
      bool shares = false, depends = false, must_wait = call.can_fail;
      for (size_t i = 0; i < call.inputs.size(); ++i) {
        const int input = call.inputs[i];
        shares |= IsDivided(call, i) && divided.contains(input);
        depends |= made.contains(input);
        must_wait |= blocked.contains(input) || (made.contains(input) && !IsDivided(call, i));
      }
      if (shares && !must_wait && IsLarge(call) && Fits(group, call)) {
        add(index);
        skipped = 0;
        continue;
      }
      ++skipped;
      if (depends || must_wait) {
        blocked.insert(call.output);
      } else {
        waiting.emplace(call.output, index);
      }
    }
    Place(std::move(group));
  }

  void PlaceEarly(int slot, absl::flat_hash_map<int, int>& waiting) {
    const auto found = waiting.extract(slot);
    if (found.empty()) return;
    for (const int input : calls_[found.mapped()].inputs) PlaceEarly(input, waiting);
    Place({{found.mapped()}});
  }

  void Recompute() {
    // For each slot that a band writes, that band and the later ones that read it.
    std::vector<absl::InlinedVector<int, 2>> users(slots_.size());
    for (int band = 0; band < std::ssize(groups_); ++band) {
      for (const int call : groups_[band].calls) {
        for (const int input : calls_[call].inputs) {
          if (!users[input].empty() && users[input].back() != band) users[input].push_back(band);
        }
        const int output = calls_[call].output;
        if (groups_[band].calls.size() > 1 && slots_[output].kind == Slot::Kind::kArena)
          users[output] = {band};
      }
    }
    for (Group& writer : groups_) {
      for (const int call : writer.calls) {
        const int slot = calls_[call].output;
        if (slot < std::ssize(users) && users[slot].size() == 2)
          Repeat(slot, writer, groups_[users[slot][1]]);
      }
    }
  }

  // Whether a band reads this slot, and whether it reads it only in slabs.
  std::pair<bool, bool> Reads(const Group& group, int slot) const {
    bool at_all = false, in_slabs = true;
    for (const int index : group.calls) {
      const KernelCall& call = calls_[index];
      for (size_t i = 0; i < call.inputs.size(); ++i) {
        at_all |= call.inputs[i] == slot;
        in_slabs &= call.inputs[i] != slot || IsDivided(call, i);
      }
    }
    return {at_all, in_slabs};
  }

  // Gives `reader` its own copies of the calls of `writer` that lead to `slot`, if those start from
  // values that it has anyway, or that are far smaller.
  void Repeat(int slot, const Group& writer, Group& reader) {
    const int64_t bytes = slots_[slot].bytes();
    if (reader.calls.size() == 1 || slots_[slot].spec.size() < kRecomputedElements ||
        !Reads(reader, slot).second)
      return;
    const auto has = [&](int value) {
      return value != slot && (reader.copies.contains(value) || Reads(reader, value).first);
    };
    absl::flat_hash_set<int> wanted = {slot};
    std::vector<int> repeated;
    for (const int index : std::views::reverse(writer.calls)) {
      const KernelCall& call = calls_[index];
      if (2 * slots_[call.output].bytes() < bytes || has(call.output) ||
          wanted.erase(call.output) == 0)
        continue;
      const bool is_worth_it = call.is_cheap || (Expands(call) && bytes >= kRecomputedProductBytes);
      if (!is_worth_it || call.kernel.work->items % reader.extent.items != 0) return;
      wanted.insert(call.inputs.begin(), call.inputs.end());
      repeated.insert(repeated.begin(), index);
    }
    // A mask is smaller than what it takes to compute it.
    if (repeated.size() > 1 && slots_[slot].spec.dtype == DType::kBool) return;
    int64_t kept = 0;
    for (const int source : wanted) kept += has(source) ? 0 : slots_[source].bytes();
    if (4 * kept > 3 * bytes) return;
    // A copy exists only a slab at a time, so a call that reads a value whole keeps the original.
    const auto rename = [&](KernelCall& call) {
      for (size_t i = 0; i < call.inputs.size(); ++i) {
        const auto copy = reader.copies.find(call.inputs[i]);
        if (copy != reader.copies.end() && IsDivided(call, i)) call.inputs[i] = copy->second;
      }
    };
    for (int& index : repeated) {
      KernelCall copy = calls_[index];
      rename(copy);
      slots_.push_back({Slot::Kind::kArena, slots_[copy.output].spec});
      const int original = std::exchange(copy.output, static_cast<int>(slots_.size()) - 1);
      reader.copies[original] = copy.output;
      index = static_cast<int>(calls_.size());
      calls_.push_back(std::move(copy));
    }
    for (const int index : reader.calls) rename(calls_[index]);
    reader.calls.insert(reader.calls.end(), repeated.begin(), repeated.end());
    for (size_t i = 0; i < reader.calls.size(); ++i) MoveUpSources(reader, i);
  }

  // Moves the repeated calls that call `place` reads in front of it, if they come later. So each
  // runs just before its first reader, for which its result is still in the cache.
  void MoveUpSources(Group& group, size_t place) const {
    for (size_t later = place + 1; later < group.calls.size(); ++later) {
      if (std::ranges::count(calls_[group.calls[place]].inputs,
                             calls_[group.calls[later]].output) == 0)
        continue;
      std::rotate(group.calls.begin() + place, group.calls.begin() + later,
                  group.calls.begin() + later + 1);
      // The call that is now at `place` may have sources of its own.
      later = place;
    }
  }

  std::vector<Slot>& slots_;
  std::vector<KernelCall> calls_;
  const bool keeps_lines_;
  std::vector<bool> is_placed_;  // By call.
  std::vector<Group> groups_;
};

}  // namespace

void FormBands(Schedule& schedule, bool keeps_lines) {
  Banding(schedule, keeps_lines).WriteTo(schedule);
}

void KeepCallsApart(Schedule& schedule) {
  for (int i = 0; i < std::ssize(schedule.calls); ++i) schedule.bands.push_back({i, i + 1});
}

}  // namespace tributary::plan
