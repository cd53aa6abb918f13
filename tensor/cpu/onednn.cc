#include "tensor/cpu/onednn.h"

#include <omp.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "base/error.h"
#include "hwy/targets.h"
#include "tensor/cpu/strided.h"
#include "tensor/storage/block_cache.h"

namespace tributary::onednn {
namespace {

bool Allows(dnnl_cpu_isa_t isa) { return (dnnl_get_effective_cpu_isa() & isa) == isa; }

// Highway follows oneDNN, so that ONEDNN_MAX_CPU_ISA restricts every kernel.
[[gnu::constructor]] void RestrictHighway() {
  hwy::DisableTargets(!Allows(dnnl_cpu_isa_avx2)          ? HWY_AVX3 | HWY_AVX2
                      : !Allows(dnnl_cpu_isa_avx512_core) ? HWY_AVX3
                                                          : 0);
}

const dnnl::engine& Engine() {
  static const auto* const engine = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *engine;
}

// OpenMP's count of threads changes the bits of some gradients. It is the calling thread's own, and
// a program that links this library may have set it.
class SingleThreaded {
 public:
  SingleThreaded() { omp_set_num_threads(1); }
  ~SingleThreaded() { omp_set_num_threads(before_); }

 private:
  const int before_ = omp_get_max_threads();
};

// Primitives in order, over the buffers of each call.
class Sequence {
 public:
  static constexpr int kOutput = -1;
  static constexpr int kScratch = -2;

  struct Use {
    int role;
    int memory;
  };

  // `source` is an input's index or one of the constants above.
  int AddMemory(const dnnl::memory::desc& layout, int source) {
    memories_.push_back({layout, source, scratch_bytes_});
    if (source == kScratch) scratch_bytes_ += AlignUp(layout.get_size());
    return static_cast<int>(memories_.size()) - 1;
  }

  void AddPrimitive(const dnnl::primitive_desc_base& description, std::vector<Use> uses) {
    if (description.scratchpad_desc().get_size() > 0)
      uses.push_back({DNNL_ARG_SCRATCHPAD, AddMemory(description.scratchpad_desc(), kScratch)});
    calls_.push_back({dnnl::primitive(description.get()), std::move(uses)});
  }

  size_t scratch_bytes() const { return scratch_bytes_; }

  void operator()(const Buffers& buffers) const {
    absl::InlinedVector<dnnl::memory, 12> bound;
    for (const auto& [layout, source, offset] : memories_) {
      bound.emplace_back(layout, Engine(),
                         source == kOutput    ? buffers.output
                         : source == kScratch ? buffers.scratch + offset
                                              : const_cast<void*>(buffers.inputs[source]));
    }
    const SingleThreaded guard;
    thread_local const dnnl::stream stream(Engine());
    for (const Call& call : calls_) {
      // The C++ API would build a map of the arguments on every call.
      absl::InlinedVector<dnnl_exec_arg_t, 4> arguments;
      for (const Use& use : call.uses) arguments.push_back({use.role, bound[use.memory].get()});
      if (dnnl_primitive_execute(call.primitive.get(), stream.get(),
                                 static_cast<int>(arguments.size()),
                                 arguments.data()) != dnnl_success) {
        throw Error("kernel", "oneDNN could not run this op");
      }
    }
  }

 private:
  struct Memory {
    dnnl::memory::desc layout;
    int source;
    size_t scratch_offset;
  };
  struct Call {
    dnnl::primitive primitive;
    std::vector<Use> uses;
  };

  std::vector<Memory> memories_;
  std::vector<Call> calls_;
  size_t scratch_bytes_ = 0;
};

Sequence Build(const Describe& describe, const std::vector<Argument>& inputs,
               const Argument& output) {
  // With the library's own scratchpad, primitives that threads share give wrong results.
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  // Otherwise the environment could lower the precision.
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  const dnnl::primitive_desc description = describe(Engine(), attributes);
  const auto wanted = [&](const Argument& argument) {
    return description.query_md(dnnl::query::exec_arg_md, argument.role);
  };

  Sequence sequence;
  const auto reorder = [&](const dnnl::memory::desc& from_layout, int from,
                           const dnnl::memory::desc& to_layout, int to) {
    sequence.AddPrimitive(
        dnnl::reorder::primitive_desc(Engine(), from_layout, Engine(), to_layout, attributes),
        {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
  };
  std::vector<Sequence::Use> arguments;
  for (const Argument& input : inputs) {
    int memory = sequence.AddMemory(input.layout, static_cast<int>(arguments.size()));
    if (wanted(input) != input.layout) {
      const int converted = sequence.AddMemory(wanted(input), Sequence::kScratch);
      reorder(input.layout, std::exchange(memory, converted), wanted(input), converted);
    }
    arguments.push_back({input.role, memory});
  }
  const int ours = sequence.AddMemory(output.layout, Sequence::kOutput);
  const int theirs = wanted(output) == output.layout
                         ? ours
                         : sequence.AddMemory(wanted(output), Sequence::kScratch);
  arguments.push_back({output.role, theirs});
  sequence.AddPrimitive(description, std::move(arguments));
  if (theirs != ours) reorder(wanted(output), theirs, output.layout, ours);
  return sequence;
}

}  // namespace

dnnl::memory::data_type DataType(DType dtype) {
  using enum dnnl::memory::data_type;
  return dtype == DType::kBFloat16 ? bf16 : dtype == DType::kFloat16 ? f16 : f32;
}

bool HasInstructionsFor(DType dtype) {
  return Allows(dtype == DType::kBFloat16 ? dnnl_cpu_isa_avx512_core_bf16
                                          : dnnl_cpu_isa_avx512_core_fp16);
}

dnnl::memory::desc Plain(const Dims& dims) {
  const Dims strides = RowMajorStrides(dims);
  return {{dims.begin(), dims.end()},
          dnnl::memory::data_type::f32,
          dnnl::memory::dims(strides.begin(), strides.end())};
}

dnnl::memory::desc AnyLayout(const Dims& dims) {
  return {{dims.begin(), dims.end()}, dnnl::memory::data_type::f32, dnnl::memory::format_tag::any};
}

Kernel MakeKernel(const Describe& describe, const std::vector<Argument>& inputs,
                  const Argument& output) {
  const SingleThreaded guard;
  try {
    Sequence sequence = Build(describe, inputs, output);
    const size_t scratch_bytes = sequence.scratch_bytes();
    return {std::move(sequence), scratch_bytes};
  } catch (const dnnl::error& error) {
    throw Error("kernel", "oneDNN has no kernel for these shapes: ", error.what());
  }
}

void Gemm(Factor a, Factor b, Sum c, int64_t m, int64_t k, int64_t n) {
  const SingleThreaded guard;
  if (dnnl::sgemm(a.is_transposed ? 'T' : 'N', b.is_transposed ? 'T' : 'N', m, n, k, 1, a.elements,
                  a.stride, b.elements, b.stride, c.accumulates ? 1 : 0, c.elements,
                  c.stride) != dnnl::status::success) {
    throw Error("kernel", "oneDNN could not run this op");
  }
}

}  // namespace tributary::onednn
