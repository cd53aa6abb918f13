#ifndef TRIBUTARY_EXECUTORS_CUDA_KERNELS_GEOMETRY_H_
#define TRIBUTARY_EXECUTORS_CUDA_KERNELS_GEOMETRY_H_

// The numbers that both the host and the kernels must know.
namespace tributary::kernels {

using Word = unsigned long long;

// The threads of a block, in all kernels but the products.
inline constexpr int kThreads = 256;
// The elements that each thread of a loop computes.
inline constexpr int kLoopElements = 4;
// The columns that each thread of a product computes.
inline constexpr int kThreadColumns = 4;

// A place is a column of the lanes' table, shifted by this much, plus an offset in bytes.
inline constexpr int kColumnShift = 44;
inline constexpr Word kOffsetMask = (Word{1} << kColumnShift) - 1;

// The words of a lane's flag. The first is zero until a kernel fails. Its low half then names the
// op, and its high half the launch. The low halves of the others make up two numbers.
enum FlagWord { kCulprit, kIndexHigh, kIndexLow, kSizeHigh, kSizeLow, kFlagWords };

}  // namespace tributary::kernels

#endif  // TRIBUTARY_EXECUTORS_CUDA_KERNELS_GEOMETRY_H_
