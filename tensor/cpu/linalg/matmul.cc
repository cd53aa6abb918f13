#include "tensor/cpu/linalg/matmul.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "tensor/cpu/conversion.h"
#include "tensor/cpu/linalg/integer_matmul.h"
#include "tensor/cpu/linalg/thin_matmul.h"
#include "tensor/cpu/onednn.h"
#include "tensor/cpu/scalar_math.h"
#include "tensor/cpu/tiling.h"

namespace tributary {
namespace {

// `batch` products of an m×k and a k×n matrix, either of which may be stored transposed.
struct Products {
  Products(int64_t count, int64_t rows, int64_t inner, int64_t columns, bool transpose_a,
           bool transpose_b)
      : shape{rows, inner, columns, transpose_a, transpose_b},
        m(rows),
        n(columns),
        batch(count),
        k(inner),
        a_strides(transpose_a ? Dims{m * k, 1, m} : Dims{m * k, k, 1}),
        b_strides(transpose_b ? Dims{k * n, 1, k} : Dims{k * n, n, 1}) {}

  bool GoThin(DType dtype) const {
    return k > 0 && (dtype == DType::kFloat32 ? IsThin(shape)
                                              : dtype == DType::kFloat64 && HasThinKernel(shape));
  }

  ProductShape shape;
  int64_t m, n, batch, k;
  Dims a_strides, b_strides;
};

// Requires a result that is not empty.
Products ProductsAt(const OpSite& site) {
  const int64_t m = site.result.dims.end()[-2];
  const int64_t n = site.result.dims.back();
  const int64_t batch = site.result.size() / (m * n);
  return {batch, m, site.operands[0].size() / (batch * m), n, site.flag(0), site.flag(1)};
}

template <typename T>
Kernel Updating(const Products& p, bool is_scaled, bool subtracts) {
  return {[=](const Buffers& buffers) {
    const T scale = is_scaled ? *buffers.in<T>(3) : T{1};
    InRuns(p.batch, kTileTerms / (p.m * p.k * p.n) + 1, 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        MultiplyThin(p.shape, buffers.in<T>(1) + i * p.m * p.k, buffers.in<T>(2) + i * p.k * p.n,
                     buffers.out<T>() + i * p.m * p.n,
                     {buffers.in<T>(0) + i * p.m * p.n, subtracts ? -scale : scale});
      }
    });
  }};
}

// The part of one product whose sides are `part`, in the order m, k, n.
Kernel PartThroughOneDnn(const Products& p, const Dims& part, DType factors) {
  const auto layout = [&](DType dtype, int64_t rows, int64_t columns, const Dims& strides) {
    return dnnl::memory::desc({rows, columns}, onednn::DataType(dtype),
                              dnnl::memory::dims{strides[1], strides[2]});
  };
  const dnnl::memory::desc a = layout(factors, part[0], part[1], p.a_strides);
  const dnnl::memory::desc b = layout(factors, part[1], part[2], p.b_strides);
  const dnnl::memory::desc c = layout(DType::kFloat32, part[0], part[2], {0, p.n, 1});
  return onednn::MakeKernel(
      [&](const dnnl::engine& engine, const dnnl::primitive_attr& attributes) {
        return dnnl::matmul::primitive_desc(engine, a, b, c, attributes);
      },
      {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}}, {DNNL_ARG_DST, c});
}

// A kernel whose items are the products of the batch. `one` computes a single product.
Kernel EachProduct(const Products& p, const OpSite& site, const Kernel& one) {
  if (p.batch == 1) return one;
  const auto bytes = [&](const TensorSpec& x) -> int64_t {
    return x.size() / p.batch * Width(x.dtype);
  };
  const int64_t a = bytes(site.operands[0]), b = bytes(site.operands[1]), c = bytes(site.result);
  const auto run = [=](const Buffers& buffers, int64_t /*first*/, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      const std::array<const void*, 2> factors = {buffers.in<std::byte>(0) + i * a,
                                                  buffers.in<std::byte>(1) + i * b};
      one.run({factors.data(), buffers.out<std::byte>() + i * c, buffers.scratch});
    }
  };
  return InItems({p.batch, {a, b}, c, run, one.scratch_bytes, kTileTerms / (p.m * p.k * p.n) + 1});
}

// One product, whose tiles are runs of its longest side.
Kernel ThroughOneDnn(const Products& p, DType factors) {
  // Each tile packs, reads or writes the whole of one matrix, which narrower ones would do too
  // often.
  constexpr int64_t kLeastSide = 192, kSideStep = 64;
  const Dims whole = {p.m, p.k, p.n};
  const int axis = p.k > 2 * std::max(p.m, p.n) ? 1 : p.m > p.n ? 0 : 2;
  const int64_t least = 8 * kTileTerms / (Product(whole) / whole[axis]) + 1;
  const int64_t width = Width(factors), float_width = sizeof(float);
  const ItemStrides strides[] = {{{p.a_strides[1] * width, 0}, p.n * float_width},
                                 {{p.a_strides[2] * width, p.b_strides[1] * width}, 0, p.m * p.n},
                                 {{0, p.b_strides[2] * width}, float_width}};
  const auto make = [&](int64_t length) {
    Dims part = whole;
    part[axis] = length;
    return PartThroughOneDnn(p, part, factors);
  };
  // The tiles of a sum each need memory for a whole result.
  const int64_t side = std::max({least, kLeastSide, axis == 1 ? std::min(p.m, p.n) : 0});
  return InTiles(Cut::Even(whole[axis], side, kSideStep), make, strides[axis]);
}

// Whether InCache is the fastest for these products of float32: many small ones, as attention has,
// or a small batch times transposed weights.
bool FitInCache(const Products& p) {
  constexpr int64_t kSmallSide = 256, kLeastRows = 24, kMostRows = 96, kLongSum = 512;
  if (p.m < kLeastRows || !HasThinKernel(p.shape) || p.n < 8) return false;
  if (p.batch > 1) return std::max({p.m, p.k, p.n}) <= kSmallSide;
  return p.shape.transpose_b && !p.shape.transpose_a && p.m <= kMostRows &&
         p.k <= (IsThin(p.shape) ? kLongSum : 8 * kLongSum);
}

// One product. A transposed second factor is packed a panel at a time, each of which is used at
// once.
Kernel InCache(const Products& p) {
  const ProductShape s = p.shape;
  if (!s.transpose_b || s.transpose_a) {
    return {[s](const Buffers& buffers) {
      MultiplyThin(s, buffers.in<float>(0), buffers.in<float>(1), buffers.out<float>());
    }};
  }
  constexpr int64_t kWidth = Panels<float>::kWidth;
  const size_t bytes = s.k * kWidth * sizeof(float);
  return {[=](const Buffers& buffers) {
            InRunsWithScratch(s.n, kTileTerms / (s.m * s.k) + 1, kWidth, {buffers.scratch, bytes},
                              [&](int64_t begin, int64_t end, std::byte* memory) {
                                for (int64_t column = begin; column < end; column += kWidth) {
                                  const Panels<float> b{reinterpret_cast<float*>(memory), s.k,
                                                        std::min(kWidth, end - column)};
                                  b.Pack(buffers.in<float>(1) + column * s.k, true);
                                  b.Multiply({buffers.in<float>(0), s.k}, s.m,
                                             {buffers.out<float>() + column, s.n});
                                }
                              });
          },
          bytes};
}

// Whether one side of this product of float32 may be as long as it likes beside two short ones, as
// the rows of a dense layer are. oneDNN would generate code for each length that ragged data has.
bool HasSmallWeights(const Products& p) {
  constexpr int64_t kMostWeights = 1 << 17;
  const ProductShape& s = p.shape;
  return p.batch == 1 &&
         (s.transpose_a ? !s.transpose_b && s.m * s.n <= kMostWeights : s.k * s.n <= kMostWeights);
}

// Such a product. Its weights are packed once, and stay in the cache while the rows pass.
Kernel WithSmallWeights(const Products& p) {
  const ProductShape s = p.shape;
  if (s.transpose_a) return InCache(p);
  static constexpr int64_t kRowsAtOnce = 48, kWidth = sizeof(float);
  const auto multiply = [s](const Buffers& buffers, int64_t /*first*/, int64_t count) {
    const Panels<float> b{const_cast<float*>(buffers.in<float>(1)), s.k, s.n};
    for (int64_t row = 0, rows = 0; row < count; row += rows) {
      rows = count - row < 2 * kRowsAtOnce ? count - row : kRowsAtOnce;
      b.Multiply({buffers.in<float>(0) + row * s.k, s.k}, rows,
                 {buffers.out<float>() + row * s.n, s.n});
    }
  };
  return InItems({.items = s.m,
                  .input_bytes = {s.k * kWidth, 0},
                  .output_bytes = s.n * kWidth,
                  .run = multiply,
                  .least = kTileTerms / (s.k * s.n) + 1,
                  .step = kRowsAtOnce,
                  .pack = {[s](const Buffers& buffers) {
                    Panels<float>{buffers.out<float>(), s.k, s.n}.Pack(buffers.in<float>(0),
                                                                       s.transpose_b);
                  }},
                  .packed_bytes = Panels<float>::SizeOf(s.k, s.n) * kWidth});
}

// Returns `count` elements of `factor` from `first` on as floats, which it may write to `room`.
const float* AsFloats(DType dtype, const void* factor, int64_t first, int64_t count, float* room) {
  const void* const begin = static_cast<const std::byte*>(factor) + first * Width(dtype);
  if (dtype == DType::kFloat32) return static_cast<const float*>(begin);
  if (const SpanKernel convert = FindConversionKernel(dtype, DType::kFloat32)) {
    convert(&begin, room, count);
  } else {
    std::copy_n(static_cast<const Float16*>(begin), count, room);
  }
  return room;
}

// The second factor is usually the weights, and so is converted a few of its stored rows at a time.
Kernel InPanels(const Products& p, DType a_dtype, DType b_dtype) {
  constexpr int64_t kPanelElements = 1 << 20;
  const bool ta = p.a_strides[2] != 1, tb = p.b_strides[2] != 1;
  const int64_t rows = tb ? p.n : p.k, width = tb ? p.k : p.n;
  const int64_t step = std::min(rows, std::max<int64_t>(kPanelElements / width, 256));
  const int64_t a_room = Has16Bits(a_dtype) ? p.m * p.k : 0;
  const auto run = [=](const Buffers& buffers) {
    auto* const room = reinterpret_cast<float*>(buffers.scratch);
    for (int64_t i = 0; i < p.batch; ++i) {
      const float* const a = AsFloats(a_dtype, buffers.inputs[0], i * p.m * p.k, p.m * p.k, room);
      float* const c = buffers.out<float>() + i * p.m * p.n;
      for (int64_t row = 0; row < rows; row += step) {
        const int64_t count = std::min(step, rows - row);
        const float* const b = AsFloats(b_dtype, buffers.inputs[1], (i * rows + row) * width,
                                        count * width, room + a_room);
        onednn::Gemm({a + (tb ? 0 : row * p.a_strides[2]), ta, ta ? p.m : p.k}, {b, tb, width},
                     {c + (tb ? row : 0), p.n, !tb && row > 0}, p.m, tb ? p.k : count,
                     tb ? count : p.n);
      }
    }
  };
  return {run, (a_room + step * width) * sizeof(float)};
}

template <typename T>
void Multiply(const Products& p, const T* a, const T* b, T* c) {
  if constexpr (std::is_same_v<T, int64_t>) {
    return MultiplyIntegers({a, p.a_strides[1], p.a_strides[2]},
                            {b, p.b_strides[1], p.b_strides[2]}, p.m, p.k, p.n, c);
  }
  if constexpr (scalar::Floating<T>) {
    if (p.GoThin(DTypeOf<T>())) return MultiplyThin(p.shape, a, b, c);
  }
  const int64_t b_column = p.b_strides[2];
  for (int64_t i = 0; i < p.m; ++i, c += p.n) {
    std::fill_n(c, p.n, T{0});
    for (int64_t l = 0; l < p.k; ++l) {
      const T factor = a[i * p.a_strides[1] + l * p.a_strides[2]];
      const T* const row = b + l * p.b_strides[1];
      for (int64_t j = 0, n = p.n; j < n; ++j) {
        c[j] = scalar::Add(c[j], scalar::Multiply(factor, row[j * b_column]));
      }
    }
  }
}

// Hands out the matrices that lie one after another in an operand or in the result.
class Matrices {
 public:
  explicit Matrices(int64_t size) : size_(size) {}

  int64_t Next(int64_t rows, int64_t columns) {
    if (rows < 0 || columns < 0 || __int128{rows} * columns > size_ - used_) Mismatch();
    return std::exchange(used_, used_ + rows * columns);
  }
  void ExpectEnd() const {
    if (used_ != size_) Mismatch();
  }

 private:
  [[noreturn]] void Mismatch() const {
    throw Error("shape", "the sizes of the matrices do not add up to ", size_, " elements");
  }

  int64_t size_;
  int64_t used_ = 0;
};

template <typename T>
void MultiplySegments(const OpSite& site, const Buffers& buffers) {
  Matrices left(site.operands[0].size()), right(site.operands[1].size()), out(site.result.size());
  for (int64_t i = 0; i < site.operands[2].size(); ++i) {
    const int64_t m = buffers.in<int64_t>(2)[i], k = buffers.in<int64_t>(3)[i],
                  n = buffers.in<int64_t>(4)[i];
    const T* const a = buffers.in<T>(0) + left.Next(m, k);
    const T* const b = buffers.in<T>(1) + right.Next(k, n);
    T* const c = buffers.out<T>() + out.Next(m, n);
    if (m == 0 || n == 0) continue;
    const Products product(1, m, k, n, site.flag(0), site.flag(1));
    if constexpr (std::is_same_v<T, float>) {
      if (k > 0 && !product.GoThin(DType::kFloat32)) {
        const bool ta = site.flag(0), tb = site.flag(1);
        onednn::Gemm({a, ta, ta ? m : k}, {b, tb, tb ? k : n}, {c, n}, m, k, n);
        continue;
      }
    }
    Multiply(product, a, b, c);
  }
  for (const Matrices* const matrices : {&left, &right, &out}) matrices->ExpectEnd();
}

}  // namespace

Kernel SegmentMatmulKernel(const OpSite& site) {
  return VisitDType(site.result.dtype, [&]<typename T>() -> Kernel {
    return {[site](const Buffers& buffers) {
      if constexpr (scalar::Number<T>) MultiplySegments<T>(site, buffers);
    }};
  });
}

Kernel MatmulKernel(const OpSite& site) {
  const Products p = ProductsAt(site);
  if (p.k == 0) return ZeroKernel(site);
  if (site.result.dtype == DType::kFloat32) {
    if (FitInCache(p)) return EachProduct(p, site, InCache(p));
    if (!p.GoThin(DType::kFloat32))
      return HasSmallWeights(p) ? WithSmallWeights(p)
                                : EachProduct(p, site, ThroughOneDnn(p, DType::kFloat32));
  }
  return EachProduct(p, site, VisitDType(site.result.dtype, [&]<typename T>() -> Kernel {
                       return {[p](const Buffers& buffers) {
                         if constexpr (scalar::Number<T>)
                           Multiply(p, buffers.in<T>(0), buffers.in<T>(1), buffers.out<T>());
                       }};
                     }));
}

Kernel MixedMatmulKernel(const OpSite& site) {
  const Products p = ProductsAt(site);
  if (p.k == 0) return ZeroKernel(site);
  const DType a = site.operands[0].dtype, b = site.operands[1].dtype;
  return a == b && onednn::HasInstructionsFor(a) ? EachProduct(p, site, ThroughOneDnn(p, a))
                                                 : InPanels(p, a, b);
}

bool CanUpdateWithProduct(const OpSite& site) {
  if (site.result.size() == 0) return false;
  const Products p = ProductsAt(site);
  // The update must add up its terms as MatmulKernel does.
  return p.GoThin(site.result.dtype) &&
         !(p.shape.transpose_b && site.result.dtype == DType::kFloat32 && FitInCache(p));
}

Kernel MatmulUpdateKernel(const OpSite& site, bool is_scaled, bool subtracts) {
  return site.result.dtype == DType::kFloat32
             ? Updating<float>(ProductsAt(site), is_scaled, subtracts)
             : Updating<double>(ProductsAt(site), is_scaled, subtracts);
}

Kernel ZeroKernel(const OpSite& site) {
  return {[bytes = site.result.size() * Width(site.result.dtype)](const Buffers& buffers) {
    std::memset(buffers.output, 0, bytes);
  }};
}

}  // namespace tributary
