#ifndef TRIBUTARY_EXECUTORS_CUDA_KERNELS_REDUCE_H_
#define TRIBUTARY_EXECUTORS_CUDA_KERNELS_REDUCE_H_

#include "executors/cuda/kernels/elements.h"

// Reductions. The order of their arithmetic follows from the sizes alone.
namespace tributary::kernels {

template <typename T>
struct Adding {
  static T Start() { return 0; }
  static T Join(T a, T b) { return static_cast<T>(Wrapping(a) + Wrapping(b)); }
};
template <typename T>
struct Multiplying {
  static T Start() { return 1; }
  static T Join(T a, T b) { return static_cast<T>(Wrapping(a) * Wrapping(b)); }
};
template <typename T>
struct Largest {
  static T Start() { return Lowest<T>(); }
  static T Join(T a, T b) { return Maximum(a, b); }
};
template <typename T>
struct Smallest {
  static T Start() { return Highest<T>(); }
  static T Join(T a, T b) { return Minimum(a, b); }
};

template <typename T>
struct alignas(16) Ranked {
  T value;
  int position;
};

// Picks the first NaN, or else the first of the extremes.
template <typename T, bool kLargest>
struct Ranking {
  static Ranked<T> Start() { return {T{}, -1}; }
  static Ranked<T> Join(Ranked<T> a, Ranked<T> b) {
    if (a.position < 0 || b.position < 0) return a.position < 0 ? b : a;
    const Ranked<T> first = a.position < b.position ? a : b,
                    later = a.position < b.position ? b : a;
    const bool is_level = kLargest ? later.value <= first.value : later.value >= first.value;
    return is_level || IsNan(first.value) ? first : later;
  }
};

// The kWidth threads that reduce one line together. They are neighbours if the line's elements are
// (kAlong). Otherwise neighbouring threads take neighbouring lines.
template <int kWidth, bool kAlong>
struct Team {
  static constexpr int kTeams = kThreads / kWidth, kStep = kAlong ? 1 : kTeams;

  // Every thread of the block must call this. Each member of a team gets the team's result.
  template <typename Op, typename Term>
  auto Fold(int begin, int end, Term term) const {
    auto total = Op::Start();
#pragma unroll 4
    for (int k = begin + member; k < end; k += kWidth) total = Op::Join(total, term(k));
    if constexpr (kWidth > 1) {
      using Totals = decltype(total)[kThreads];
      Totals& totals = BlockMemory<Totals>();
      const int own = threadIdx.x;
      totals[own] = total;
      for (int half = kWidth / 2; half > 0; half /= 2) {
        __syncthreads();
        if (member < half) totals[own] = Op::Join(totals[own], totals[own + half * kStep]);
      }
      __syncthreads();
      total = totals[own - member * kStep];
      __syncthreads();
    }
    return total;
  }

  int member = kAlong ? threadIdx.x % kWidth : threadIdx.x / kTeams;
  int index = blockIdx.x * kTeams + (kAlong ? threadIdx.x / kWidth : threadIdx.x % kTeams);
};

// Lines that are cut into parts of `chunk` elements. Team `part * lines + line` takes one part.
struct Cuts {
  int teams;
  Divisor lines;
  int length, chunk;
};

// `term(line, k)` gives an element. A team's total goes through `finish` to `out[place(team)]`.
template <int kWidth, bool kAlong, typename Op, typename Term, typename Place, typename Finish,
          typename T>
void Reduce(Cuts cuts, Term term, Place place, Finish finish, Span<T> out) {
  const Team<kWidth, kAlong> team;
  const bool has_work = team.index < cuts.teams;
  const Divisor::Parts own = cuts.lines.Split(has_work ? team.index : 0);
  const int begin = own.quotient * cuts.chunk;
  const int end = has_work ? Minimum(begin + cuts.chunk, cuts.length) : begin;
  const auto total =
      team.template Fold<Op>(begin, end, [&](int k) { return term(own.remainder, k); });
  if (!has_work || team.member != 0) return;
  const int position = place(team.index);
  out[position] = finish(position, total);
}

struct AsItIs {
  template <typename T>
  T operator()(int /*position*/, T value) const {
    return value;
  }
};

}  // namespace tributary::kernels

#endif  // TRIBUTARY_EXECUTORS_CUDA_KERNELS_REDUCE_H_
