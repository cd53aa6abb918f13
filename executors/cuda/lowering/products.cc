#include "executors/cuda/lowering/products.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "executors/cuda/lowering/op_kernels.h"

namespace tributary::cuda {
namespace {

using Buffer = StretchBuilder::Buffer;

constexpr int64_t kLargestScratch = 1 << 28;

struct Tile {
  int threads() const { return columns / kernels::kThreadColumns * (rows / each); }
  int64_t CountIn(const Contraction& p) const {
    return p.batches * DivideUp(p.rows, rows) * DivideUp(p.columns, columns);
  }

  int rows, columns;
  int each;  // A thread's rows.
};

// The cost of an element is its multiplication, its share of a thread's reads from the block's
// memory, and its share of the block's reads from the card's.
Tile ChooseTile(const Contraction& p) {
  constexpr auto kTiles = std::to_array<Tile>({{16, 64, 2},
                                               {16, 128, 4},
                                               {32, 32, 2},
                                               {32, 128, 4},
                                               {64, 64, 4},
                                               {64, 128, 8},
                                               {128, 64, 8}});
  return std::ranges::min(kTiles, {}, [&](const Tile& tile) {
    return static_cast<double>(tile.CountIn(p)) * tile.rows * tile.columns *
           (1 + 2.0 / tile.each + 16.0 / tile.rows + 16.0 / tile.columns);
  });
}

std::string RowMajorText(KernelText& text, const Contraction& p) {
  return StructText("RowMajor", {text.Int(p.rows), text.Int(p.columns)});
}

// Calls `function` with the three indices of `position` in an array of [any, rows, columns].
std::string AtIndices(KernelText& text, std::string_view position, int64_t rows, int64_t columns,
                      std::string_view function) {
  return CallText("AtIndices", {position, text.Divisor(rows), text.Divisor(columns), function});
}

// Maps a row-major position in the product to one in the anchor.
Writer PlaceInOrder(const Contraction& p) {
  return [&p](KernelText& text) -> std::string {
    if (!p.place) return "InOrder()";
    return text.Lambda("int j",
                       [&] { return AtIndices(text, "j", p.rows, p.columns, p.place(text)); });
  };
}

// Without `scratch`, the product is the anchor.
void AddTiles(StretchBuilder& builder, const Contraction& p, int64_t chunk,
              std::optional<Buffer> scratch) {
  const Tile tile = ChooseTile(p);
  const int64_t parts = DivideUp(p.depth, chunk);
  const std::string_view type = TypeName(p.dtype);
  KernelText text(builder);
  const std::string tiling =
      StructText("Tiling", {text.Int(p.rows), text.Int(p.columns), text.Int(p.depth),
                            text.Int(chunk), text.Divisor(DivideUp(p.columns, tile.columns)),
                            text.Divisor(DivideUp(p.rows, tile.rows)), text.Divisor(p.batches)});
  const std::string function = absl::StrCat("Multiply<", type, ", ", tile.rows, ", ", tile.columns,
                                            ", ", tile.each, p.left.is_along ? ", true" : ", false",
                                            p.right.is_along ? ", true>" : ", false>");
  const int64_t count = parts * p.batches * p.rows * p.columns;
  text.End(
      parts * tile.CountIn(p), tile.threads(),
      CallText(function, {tiling, p.left.element(text), p.right.element(text),
                          p.place && !scratch ? p.place(text) : RowMajorText(text, p),
                          scratch ? "AsItIs()" : text.Finish(),
                          scratch ? text.Scratch(*scratch, type, count, true) : text.Result()}));
}

// Cutting the depth gives one lane enough blocks, and keeps a long sum accurate.
void AddInTiles(StretchBuilder& builder, const Contraction& p) {
  constexpr int64_t kEnoughBlocks = 128, kShortestPart = 512, kLongestPart = 4096;
  const int64_t outputs = p.batches * p.rows * p.columns;
  const int64_t wanted =
      std::max(std::min(kEnoughBlocks / ChooseTile(p).CountIn(p), p.depth / kShortestPart),
               DivideUp(p.depth, kLongestPart));
  const int64_t most = std::min(wanted, kLargestScratch / outputs);
  if (most <= 1) return AddTiles(builder, p, p.depth, std::nullopt);
  const int64_t chunk = DivideUp(p.depth, 32 * most) * 32, parts = DivideUp(p.depth, chunk);
  const Buffer sums = builder.AddScratch(parts * outputs * static_cast<int64_t>(Width(p.dtype)));
  AddTiles(builder, p, chunk, sums);
  LineReduction total = SumOf(p.dtype, outputs, parts, false);
  total.place = PlaceInOrder(p);
  AddReductionOfParts(builder, total, sums);
}

// A depthwise convolution has one row in each batch, which would leave most of a tile empty.
void AddAsReduction(StretchBuilder& builder, const Contraction& p) {
  const Factor& larger = p.rows > p.columns ? p.left : p.right;
  LineReduction sums = SumOf(p.dtype, p.batches * p.rows * p.columns, p.depth, larger.is_along);
  sums.place = PlaceInOrder(p);
  sums.term = [&p](KernelText& text) {
    const std::string convert = absl::StrCat("Convert<", TypeName(p.dtype), ">");
    const std::string term = text.Lambda("int batch, int r, int c", [&] {
      const std::string left = CallText(convert, {p.left.element(text) + "(batch, r, k)"});
      return absl::StrCat(left, " * ",
                          CallText(convert, {p.right.element(text) + "(batch, c, k)"}));
    });
    return text.Lambda("int line, int k",
                       [&] { return AtIndices(text, "line", p.rows, p.columns, term); });
  };
  AddReduction(builder, sums);
}

// Tensor cores take two factors of one 16-bit type. Any other product is in float32.
DType FactorsForLibrary(const Contraction& p) {
  return p.left.dtype == p.right.dtype ? p.left.dtype : p.dtype;
}

// cuBLAS takes one client at a time, so one product must be enough to fill the card.
bool SuitsLibrary(const Contraction& p) {
  constexpr int64_t kLeastSide = 64, kLeastRowsForPatches = 128;
  const double least_work = Has16Bits(FactorsForLibrary(p)) ? 0x1p24 : 0x1p27;
  const bool is_dense = p.left.node >= 0 && p.right.node >= 0;
  return p.dtype == DType::kFloat32 && std::min({p.rows, p.columns, p.depth}) >= kLeastSide &&
         static_cast<double>(p.batches * p.rows * p.columns) * static_cast<double>(p.depth) >=
             least_work &&
         (is_dense || (p.rows >= kLeastRowsForPatches &&
                       p.batches * std::max(p.rows, p.columns) * p.depth <= kLargestScratch));
}

// Writes out a factor, such as a convolution's patches, unless it is already a dense array.
Buffer AsDense(StretchBuilder& builder, const Contraction& p, const Factor& factor, int64_t size) {
  const DType dtype = FactorsForLibrary(p);
  if (factor.node >= 0 && factor.dtype == dtype) return builder.BufferOf(factor.node);
  const int64_t count = p.batches * size * p.depth;
  const Buffer dense = builder.AddScratch(count * static_cast<int64_t>(Width(dtype)));
  KernelText text(builder);
  const std::string read =
      text.Lambda(factor.is_along ? "int batch, int n, int k" : "int batch, int k, int n", [&] {
        return absl::StrCat("Convert<", TypeName(dtype), ">(", factor.element(text),
                            "(batch, n, k))");
      });
  const std::string element = text.Lambda("int j", [&] {
    return factor.is_along ? AtIndices(text, "j", size, p.depth, read)
                           : AtIndices(text, "j", p.depth, size, read);
  });
  text.EndLoop(count, element, text.Scratch(dense, TypeName(dtype), count, true));
  return dense;
}

void AddThroughLibrary(StretchBuilder& builder, const Contraction& p) {
  const Buffer left = AsDense(builder, p, p.left, p.rows);
  const Buffer right = AsDense(builder, p, p.right, p.columns);
  const int64_t count = p.batches * p.rows * p.columns;
  const bool is_last = !p.place && builder.root() == builder.anchor();
  const Buffer result = is_last ? builder.BufferOf(builder.root())
                                : builder.AddScratch(count * int64_t{sizeof(float)});
  builder.Add(
      {.product = MatrixProduct{FactorsForLibrary(p), static_cast<int>(p.batches),
                                static_cast<int>(p.rows), static_cast<int>(p.columns),
                                static_cast<int>(p.depth), p.left.is_along, p.right.is_along},
       .words = {0, 0, 0}},
      {{left, 0, false}, {right, 1, false}, {result, 2, false}});
  if (is_last) return;
  KernelText text(builder);
  const std::string place = PlaceInOrder(p)(text);
  const std::string element = text.Lambda("int j", [&] {
    return CallText(text.Finish(),
                    {place + "(j)", text.Scratch(result, "float", count, false) + "[j]"});
  });
  text.EndLoop(count, element, text.Result(), place);
}

void AddMatmul(StretchBuilder& builder, const OpUse& use) {
  const OpSite& site = use.site();
  const int64_t rows = site.result.dims.end()[-2], columns = site.result.dims.back();
  const int64_t depth = site.dims(0).end()[site.flag(0) ? -2 : -1];
  AddContraction(builder,
                 {site.result.dtype, site.result.size() / (rows * columns), rows, columns, depth,
                  DenseFactor(use.graph, use.operand(0), rows, depth, !site.flag(0)),
                  DenseFactor(use.graph, use.operand(1), columns, depth, site.flag(1))});
}

}  // namespace

Factor DenseFactor(const plan::Graph& graph, int node, int64_t size, int64_t depth, bool is_along) {
  const DType dtype = graph[node].spec().dtype;
  const auto element = [=](KernelText& text) {
    return StructText(absl::StrCat("Matrix<", TypeName(dtype), ">"),
                      {text.Memory(node), "0", text.Int(size * depth),
                       is_along ? text.Int(depth) : "1", is_along ? "1" : text.Int(size)});
  };
  return {element, dtype, is_along, node};
}

void AddContraction(StretchBuilder& builder, const Contraction& product) {
  if (std::min(product.rows, product.columns) == 1) return AddAsReduction(builder, product);
  SuitsLibrary(product) ? AddThroughLibrary(builder, product) : AddInTiles(builder, product);
}

void AddProductInto(StretchBuilder& builder, const Contraction& product, Buffer scratch) {
  AddTiles(builder, product, product.depth, scratch);
}

void AddProductKernels(OpKernels& table) {
  table.Add({"ops.matmul", "ops.mixed_matmul"},
            {.whole = AddMatmul, .can_finish = true, .accepts = [](const OpUse& use) {
               return IsFloating(use.result().dtype);
             }});
}

}  // namespace tributary::cuda
