#include "executors/cuda/lowering/stretch_builder.h"

#include <algorithm>
#include <atomic>

#include "absl/strings/strip.h"
#include "executors/cuda/lowering/kernel_text.h"
#include "executors/cuda/memory.h"
#include "executors/plan/arena_layout.h"

namespace tributary::cuda {
namespace {

using Column = Stretch::Column;

Word PlaceOf(int column, size_t offset = 0) {
  return static_cast<Word>(column) << kernels::kColumnShift | offset;
}

}  // namespace

Stretch StretchBuilder::Build(const PlanSources& sources, int phase) {
  static std::atomic<uint64_t> count = 0;
  StretchBuilder builder(sources, phase);
  builder.stretch_.id = ++count;
  builder.ColumnOf(Column::kArena);
  for (int node = 0; node < sources.graph.size(); ++node) {
    const Assignment& own = sources.assignments[node];
    if (own.kernel != nullptr && own.phase == phase && !own.is_fused) builder.AddKernel(node);
  }
  builder.PlaceBuffers();
  return std::move(builder.stretch_);
}

std::string StretchBuilder::NameOf(int node) const {
  std::string name;
  std::vector<int> named;
  for (const int operand : sources_.graph.ArrayOperands(node)) {
    const int source = sources_.graph[operand].root;
    if (!sources_.assignments[source].is_fused || std::ranges::count(named, source) > 0) continue;
    named.push_back(source);
    name += NameOf(source) + ", ";
  }
  return absl::StrCat(name, absl::StripPrefix(sources_.graph.node(node).op->name(), "ops."));
}

void StretchBuilder::AddKernel(int root) {
  root_ = root;
  name_ = "cuda: " + NameOf(root);
  if (anchor() >= 0)
    return sources_.assignments[anchor()].kernel->whole(*this, {sources_.graph, anchor()});
  KernelText text(*this);
  const std::string element = text.Lambda("int i", [&] { return text.Compute(root, "i"); });
  text.EndLoop(sources_.graph[root].spec().size(), element, text.Result());
}

StretchBuilder::Buffer StretchBuilder::BufferOf(int node) {
  const auto [known, is_new] = buffer_of_.try_emplace(node, buffers_.size());
  const TensorSpec& spec = sources_.graph[node].spec();
  if (is_new) buffers_.push_back({node, spec.size() * static_cast<int64_t>(Width(spec.dtype))});
  return known->second;
}

StretchBuilder::Buffer StretchBuilder::AddScratch(int64_t bytes) {
  buffers_.push_back({-1, bytes});
  return static_cast<Buffer>(buffers_.size()) - 1;
}

int StretchBuilder::ColumnOf(Column::Kind kind, int node) {
  const auto [known, is_new] = column_of_.try_emplace({kind, node}, stretch_.columns.size());
  if (!is_new) return known->second;
  Column& column = stretch_.columns.emplace_back(kind);
  if (node < 0) return known->second;
  if (const Tensor& constant = sources_.graph[node].constant; constant.defined()) {
    column.constant = kind == Column::kNumber ? constant : sources_.adopt(constant);
  } else {
    column.slot = sources_.slot_of(node);
  }
  return known->second;
}

void StretchBuilder::Add(KernelLaunch launch, std::vector<Access> accesses) {
  launch.name = name_;
  launch.location = sources_.graph.node(anchor() >= 0 ? anchor() : root_).location;
  for (const Access& access : accesses) {
    Life& life = buffers_[access.buffer];
    life.last = static_cast<int>(stretch_.launches.size());
    if (life.first < 0) life.first = life.last;
  }
  stretch_.launches.push_back(std::move(launch));
  accesses_.push_back(std::move(accesses));
}

bool StretchBuilder::IsOperand(const Life& life) const {
  if (life.node < 0) return false;
  const Assignment& own = sources_.assignments[life.node];
  return own.kernel == nullptr || own.phase != phase_;
}

bool StretchBuilder::IsInArena(const Life& life) const {
  return life.node < 0 || (!IsOperand(life) && !sources_.assignments[life.node].is_kept);
}

// `accesses` are those of the launch that first writes the result.
void StretchBuilder::AddResult(const Life& life, std::span<const Access> accesses) {
  const TensorSpec& spec = sources_.graph[life.node].spec();
  Stretch::Result& result = stretch_.results.emplace_back(sources_.slot_of(life.node), spec);
  for (const Access& access : accesses) {
    const Life& other = buffers_[access.buffer];
    if (access.is_in_step && IsOperand(other) && other.last == life.first &&
        other.bytes == life.bytes && sources_.graph[other.node].spec().dtype == spec.dtype &&
        sources_.ends_in(other.node, phase_)) {
      result.spares.push_back(sources_.slot_of(other.node));
    }
  }
}

void StretchBuilder::PlaceBuffers() {
  plan::ArenaLayout arena;
  for (int launch = 0; launch < std::ssize(accesses_); ++launch) {
    for (const Access& access : accesses_[launch]) {
      Life& life = buffers_[access.buffer];
      if (!life.place && IsInArena(life)) {
        life.place = PlaceOf(0, arena.Take(Aligned(life.bytes)));
      } else if (!life.place) {
        life.place =
            PlaceOf(ColumnOf(IsOperand(life) ? Column::kOperand : Column::kResult, life.node));
        if (!IsOperand(life)) AddResult(life, accesses_[launch]);
      }
      stretch_.launches[launch].words[access.word] = *life.place;
    }
    for (const Access& access : accesses_[launch]) {
      Life& life = buffers_[access.buffer];
      if (life.last == launch && life.place && IsInArena(life))
        arena.Return(*std::exchange(life.place, std::nullopt), Aligned(life.bytes));
    }
  }
  stretch_.arena_bytes = static_cast<int64_t>(arena.size());
}

}  // namespace tributary::cuda
