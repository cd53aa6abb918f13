#include "tensor/cpu/recurrent_back.h"

#include <utility>

#include "tensor/cpu/recurrent_cells.h"
#include "tensor/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/cpu/recurrent_back.cc"
// clang-format off
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace tributary::HWY_NAMESPACE {
namespace {

// The compiler vectorises this loop.
template <typename Pair>
HWY_FLATTEN void Back(const cells::BackOperands<typename Pair::second_type> o) {
  using Cell = typename Pair::first_type;
#pragma GCC ivdep
  for (int64_t j = 0; j < o.width; ++j) {
    auto g = cells::LoadParts<Cell::kParts>(o.cotangents + j, o.width);
    g[Cell::kHidden] += o.of_hidden[j];
    g[Cell::kMemory] += o.of_memory[j];
    cells::StoreParts(Cell::Back(cells::LoadParts<Cell::kParts>(o.parts + j, o.width), g),
                      o.result + j, o.width);
  }
}

}  // namespace
}  // namespace tributary::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tributary {

template <typename Cell, typename T>
void cells::BackInVectors(const BackOperands<T>& operands) {
  // The macro takes only one argument for a template.
  using Pair = std::pair<Cell, T>;
  HWY_EXPORT_T(Table, Back<Pair>);
  HWY_DYNAMIC_DISPATCH_T(Table)(operands);
}

template void cells::BackInVectors<cells::Lstm>(const BackOperands<float>&);
template void cells::BackInVectors<cells::Lstm>(const BackOperands<double>&);
template void cells::BackInVectors<cells::Gru>(const BackOperands<float>&);
template void cells::BackInVectors<cells::Gru>(const BackOperands<double>&);

}  // namespace tributary
#endif
