#ifndef TRIBUTARY_TENSOR_CPU_WINDOWS_BLOCKS_H_
#define TRIBUTARY_TENSOR_CPU_WINDOWS_BLOCKS_H_

#include <cstdint>

namespace tributary {

// The positions that a convolution computes together: some whole images, some whole rows of one
// image, or a part of one row.
struct Block {
  int64_t image, images;
  int64_t row, rows;
  int64_t column, columns;

  int64_t size() const { return images * rows * columns; }
};

// Cuts a batch of images into blocks, by its shape alone. Their number is a power of two where the
// shape allows, so that few threads share them evenly.
class Blocks {
 public:
  // A block has up to about `most` positions. A part of a row starts at a multiple of `step`.
  Blocks(int64_t images, int64_t rows, int64_t columns, int64_t most, int64_t step);

  const Block& largest() const { return largest_; }
  int64_t count() const { return Count(images_, largest_.images) * down_ * across_; }
  Block operator[](int64_t index) const;

  // The same blocks, for a batch of another size.
  Blocks OfBatch(int64_t images) const;

 private:
  static int64_t Count(int64_t size, int64_t length) { return (size + length - 1) / length; }

  int64_t images_, rows_, columns_;
  Block largest_;
  int64_t down_, across_;  // The blocks of one image.
};

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_CPU_WINDOWS_BLOCKS_H_
