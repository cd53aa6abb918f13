#ifndef TRIBUTARY_EXECUTORS_PLAN_SCHEDULE_H_
#define TRIBUTARY_EXECUTORS_PLAN_SCHEDULE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "executors/cpu/routine.h"

// What a plan runs, as data: its values, its kernel calls in order, and the bands among those.
namespace tributary::plan {

// Where the elements of one value are.
struct Slot {
  enum class Kind : uint8_t {
    kInput,
    kConstant,
    kArena,
    kTensor,  // It has memory of its own, because it is an output or holds strings.
    kSlab,    // It stays within a band, so only one slab of it exists at a time.
  };

  int64_t bytes() const { return spec.size() * Width(spec.dtype); }

  Kind kind;
  TensorSpec spec;
  bool is_output = false;
  // Its rows may be sparse, so its address is asked for only by a call that needs all of them.
  bool is_table = false;
  Use input = {-1};  // Of a kInput.
  // The registers whose memory a kTensor may take over.
  absl::InlinedVector<Register, 2> spares;
  size_t offset = 0;  // In the arena, or in the memory of its band.
  Tensor tensor;      // A kTensor holds its tensor only during a run.
};

// What a call can do with only some rows of a table. See row_work.h.
struct RowWork {
  enum Kind : uint8_t { kNone, kFill, kTake, kUpdate, kLoop, kDifference };

  Kind kind = kNone;
  // Of a kLoop: the input to which it only adds the rest, or -1.
  int addend = -1;
  bool subtracts = false;  // Of a kUpdate.
};

struct KernelCall {
  // Which operands may share the memory of the result.
  enum Overwrites : uint8_t { kNothing, kFirst, kAny };

  Kernel kernel;
  std::vector<int> inputs;
  int output;
  Overwrites overwrites = kNothing;
  bool can_fail = false;
  // Whether it takes only a few instructions for each element.
  bool is_cheap = false;
  RowWork rows;
  Location location;
  const Op* op;      // The last op, if several are fused.
  std::string name;  // The names of all the fused ops, for the profile.
};

// Calls that go through their large values together, one slab after another, so that each finds in
// the cache what the ones before it wrote. Each call's kernel has a ItemWork, whose items are a
// multiple of the band's. Every call that is in no such run is a band by itself.
struct Band {
  int begin, end;  // Of its calls.
  int64_t items = 1;
  int64_t slab = 1;  // In items.
  // A thread's memory holds the kSlab values, and then the kernels' scratch.
  size_t slab_bytes = 0;
  size_t memory_bytes = 0;
};

struct Schedule {
  std::vector<Slot> slots;
  std::vector<KernelCall> calls;
  std::vector<Band> bands;
  size_t scratch_offset = 0;
  size_t arena_bytes = 0;
};

}  // namespace tributary::plan

#endif  // TRIBUTARY_EXECUTORS_PLAN_SCHEDULE_H_
