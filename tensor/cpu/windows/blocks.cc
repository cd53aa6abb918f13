#include "tensor/cpu/windows/blocks.h"

#include <algorithm>
#include <bit>

namespace tributary {

Blocks::Blocks(int64_t images, int64_t rows, int64_t columns, int64_t most, int64_t step)
    : images_(images), rows_(rows), columns_(columns) {
  // The length of the runs of `size` items, which have `each` positions.
  const auto length = [most](int64_t size, int64_t each) {
    const int64_t runs = Count(size, std::max<int64_t>(most / each, 1));
    return Count(size, static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(runs))));
  };
  largest_ = {.images = length(images, rows * columns),
              .rows = length(rows, columns),
              .columns = std::min(Count(length(columns, 1), step) * step, columns)};
  down_ = Count(rows, largest_.rows);
  across_ = Count(columns, largest_.columns);
}

Block Blocks::operator[](int64_t index) const {
  const int64_t image = index / (down_ * across_) * largest_.images;
  const int64_t row = index / across_ % down_ * largest_.rows;
  const int64_t column = index % across_ * largest_.columns;
  return {image,  std::min(largest_.images, images_ - image),
          row,    std::min(largest_.rows, rows_ - row),
          column, std::min(largest_.columns, columns_ - column)};
}

Blocks Blocks::OfBatch(int64_t images) const {
  Blocks other = *this;
  other.images_ = images;
  return other;
}

}  // namespace tributary
