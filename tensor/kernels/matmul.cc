#include "tensor/kernels/matmul.h"

#include <algorithm>
#include <cstring>

#include "tensor/kernels/onednn.h"
#include "tensor/kernels/scalar_math.h"

namespace tributary {
namespace {

// `batch` products of an m×k and a k×n matrix, either of which may be stored transposed.
struct Products {
  explicit Products(const OpSite& site)
      : m(site.result.dims.end()[-2]),
        n(site.result.dims.back()),
        batch(site.result.size() / (m * n)),
        k(site.operands[0].size() / (batch * m)),
        a_strides(site.flag(0) ? Dims{m * k, 1, m} : Dims{m * k, k, 1}),
        b_strides(site.flag(1) ? Dims{k * n, 1, k} : Dims{k * n, n, 1}) {}

  int64_t m, n, batch, k;
  Dims a_strides, b_strides;
};

Kernel ThroughOneDnn(const Products& p) {
  const auto layout = [&p](int64_t rows, int64_t columns, const Dims& strides) {
    const int skip = p.batch == 1;
    const Dims dims = {p.batch, rows, columns};
    return dnnl::memory::desc({dims.begin() + skip, dims.end()}, dnnl::memory::data_type::f32,
                              dnnl::memory::dims(strides.begin() + skip, strides.end()));
  };
  const dnnl::memory::desc a = layout(p.m, p.k, p.a_strides);
  const dnnl::memory::desc b = layout(p.k, p.n, p.b_strides);
  const dnnl::memory::desc c = layout(p.m, p.n, {p.m * p.n, p.n, 1});
  return onednn::MakeKernel(
      [&](const dnnl::engine& engine, const dnnl::primitive_attr& attributes) {
        return dnnl::matmul::primitive_desc(engine, a, b, c, attributes);
      },
      {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}}, {DNNL_ARG_DST, c});
}

template <typename T>
void Multiply(const Products& p, const T* a, const T* b, T* c) {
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

}  // namespace

Kernel MatmulKernel(const OpSite& site) {
  const Products p(site);
  if (p.k == 0) return ZeroKernel(site);
  if (site.result.dtype == DType::kFloat32) return ThroughOneDnn(p);
  return VisitDType(site.result.dtype, [&]<typename T>() -> Kernel {
    return {[p](const Buffers& buffers) {
      if constexpr (scalar::Number<T>) {
        for (int64_t i = 0; i < p.batch; ++i) {
          Multiply(p, buffers.in<T>(0) + i * p.m * p.k, buffers.in<T>(1) + i * p.k * p.n,
                   buffers.out<T>() + i * p.m * p.n);
        }
      }
    }};
  });
}

Kernel ZeroKernel(const OpSite& site) {
  return {[bytes = site.result.size() * Width(site.result.dtype)](const Buffers& buffers) {
    std::memset(buffers.output, 0, bytes);
  }};
}

}  // namespace tributary
