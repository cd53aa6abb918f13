#ifndef TRIBUTARY_EXECUTORS_CUDA_KERNELS_PRODUCT_H_
#define TRIBUTARY_EXECUTORS_CUDA_KERNELS_PRODUCT_H_

#include "executors/cuda/kernels/elements.h"

// Products of matrices whose elements come from functions, so that convolutions are products too.
// A factor is a function of (batch, row or column, depth).
namespace tributary::kernels {

// A factor that lies in memory.
template <typename T>
struct Matrix {
  T operator()(int batch, int n, int k) const {
    return elements[first + batch * batch_stride + n * stride + k * depth_stride];
  }

  Span<const T> elements;
  int first, batch_stride, stride, depth_stride;
};

struct RowMajor {
  int operator()(int batch, int row, int column) const {
    return (batch * rows + row) * columns + column;
  }

  int rows, columns;
};

// The depth is cut into parts of `chunk`. Slice `part * batches + batch` is one part of one batch.
struct Tiling {
  int rows, columns, depth, chunk;
  Divisor column_tiles, row_tiles, batches;
};

inline constexpr int kTileDepth = 16;

// One thread's share in bringing kSize by kTileDepth elements of a factor into the block's memory.
// Neighbouring threads read along the depth if kAlong, and otherwise across it.
template <typename T, int kSize, int kTeam, bool kAlong>
struct Share {
  static constexpr int kCount = kSize * kTileDepth / kTeam;

  static int Across(int j) {
    return kAlong ? threadIdx.x / kTileDepth + j * (kTeam / kTileDepth) : threadIdx.x % kSize;
  }
  static int Depth(int j) {
    return kAlong ? threadIdx.x % kTileDepth : threadIdx.x / kSize + j * (kTeam / kSize);
  }

  template <typename Factor>
  void Read(Factor factor, int batch, int first, int end, int shallow, int deep) {
#pragma unroll
    for (int j = 0; j < kCount; ++j) {
      const int n = first + Across(j), k = shallow + Depth(j);
      values[j] = n < end && k < deep ? Convert<T>(factor(batch, n, k)) : T{0};
    }
  }

  // Element n of a row goes to `place(n)`.
  template <typename Tile, typename Place>
  void Write(Tile& tile, Place place) const {
#pragma unroll
    for (int j = 0; j < kCount; ++j) tile[Depth(j)][place(Across(j))] = values[j];
  }

  T values[kCount];
};

// A block computes a tile of kRows by kColumns, and each thread kEach rows of it by kThreadColumns.
// Each sum goes through its depth in order, so its bits do not depend on the tile. It then goes
// through `finish` to `out[place(slice, row, column)]`.
template <typename T, int kRows, int kColumns, int kEach, bool kLeftAlong, bool kRightAlong,
          typename Left, typename Right, typename Place, typename Finish, typename Result>
void Multiply(Tiling tiling, Left left, Right right, Place place, Finish finish, Span<Result> out) {
  constexpr int kAcross = kColumns / kThreadColumns, kTeam = kAcross * (kRows / kEach);
  // The padding spreads the threads that write one column over the banks.
  struct alignas(16) Tiles {
    T left[kTileDepth][kRows + 4];
    T right[kTileDepth][kColumns + 4];
  };
  Tiles& tiles = BlockMemory<Tiles>();

  const Divisor::Parts by_columns = tiling.column_tiles.Split(blockIdx.x);
  const Divisor::Parts by_rows = tiling.row_tiles.Split(by_columns.quotient);
  const int slice = by_rows.quotient, batch = tiling.batches.Remainder(slice);
  const int first_row = by_rows.remainder * kRows, first_column = by_columns.remainder * kColumns;
  const int begin = tiling.batches.Quotient(slice) * tiling.chunk;
  const int end = Minimum(begin + tiling.chunk, tiling.depth);
  const int x = threadIdx.x % kAcross, y = threadIdx.x / kAcross;

  Share<T, kRows, kTeam, kLeftAlong> of_left;
  Share<T, kColumns, kTeam, kRightAlong> of_right;
  T sums[kEach][kThreadColumns] = {};
  // Each pass reads the next tiles while it multiplies the last ones.
  for (int shallow = begin;; shallow += kTileDepth) {
    if (shallow < end) {
      of_left.Read(left, batch, first_row, tiling.rows, shallow, end);
      of_right.Read(right, batch, first_column, tiling.columns, shallow, end);
    }
    if (shallow > begin) {
#pragma unroll
      for (int k = 0; k < kTileDepth; ++k) {
#pragma unroll
        for (int i = 0; i < kEach; ++i) {
#pragma unroll
          for (int j = 0; j < kThreadColumns; ++j) {
            sums[i][j] = fma(tiles.left[k][y * kEach + i], tiles.right[k][x * kThreadColumns + j],
                             sums[i][j]);
          }
        }
      }
      if (shallow >= end) break;
      __syncthreads();
    }
    // A thread's columns are kAcross apart in the result, so that neighbouring threads write
    // neighbouring elements. In the tile they lie together.
    of_left.Write(tiles.left, [](int n) { return n; });
    of_right.Write(tiles.right, [](int n) { return n % kAcross * kThreadColumns + n / kAcross; });
    __syncthreads();
  }

  // As in Loop, all reads come before any write, and none is of another thread's element.
  const int top = first_row + y * kEach, leftmost = first_column + x;
  if (top >= tiling.rows || leftmost >= tiling.columns) return;
  const auto has = [&](int i, int j) {
    return top + i < tiling.rows && leftmost + j * kAcross < tiling.columns;
  };
  const auto position = [&](int i, int j) { return place(slice, top + i, leftmost + j * kAcross); };
  Result results[kEach][kThreadColumns];
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
#pragma unroll
    for (int j = 0; j < kThreadColumns; ++j)
      results[i][j] =
          finish(has(i, j) ? position(i, j) : position(0, 0), has(i, j) ? sums[i][j] : sums[0][0]);
  }
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
#pragma unroll
    for (int j = 0; j < kThreadColumns; ++j) {
      if (has(i, j)) out[position(i, j)] = results[i][j];
    }
  }
}

// Calls `function` with the three indices of position `i` in an array of [any, rows, columns].
template <typename Function>
auto AtIndices(int i, Divisor rows, Divisor columns, Function function) {
  const Divisor::Parts inner = columns.Split(i), outer = rows.Split(inner.quotient);
  return function(outer.quotient, outer.remainder, inner.remainder);
}

}  // namespace tributary::kernels

#endif  // TRIBUTARY_EXECUTORS_CUDA_KERNELS_PRODUCT_H_
