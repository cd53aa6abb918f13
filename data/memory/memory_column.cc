#include "data/memory/memory_column.h"

#include <algorithm>
#include <array>

#include "arrow/array.h"
#include "arrow/array/builder_binary.h"
#include "arrow/array/builder_primitive.h"
#include "arrow/c/bridge.h"
#include "arrow/chunked_array.h"
#include "arrow/compare.h"
#include "arrow/extension/fixed_shape_tensor.h"
#include "base/status_macros.h"
#include "data/memory/arrow_status.h"
#include "data/partition/rows.h"
#include "tensor/ragged/kind.h"

namespace tributary {
namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;

// The dtypes that Arrow lays out as tensors do.
const auto& SharedDTypes() {
  static const auto table = std::to_array<std::pair<DType, std::shared_ptr<arrow::DataType>>>({
      {DType::kUint8, arrow::uint8()},
      {DType::kInt32, arrow::int32()},
      {DType::kInt64, arrow::int64()},
      {DType::kFloat32, arrow::float32()},
      {DType::kFloat64, arrow::float64()},
  });
  return table;
}

// Returns an undefined tensor unless `array` is numbers, or lists of fixed sizes, without a gap.
Tensor AsTensor(ArrayPtr array) {
  Dims dims = {array->length()};
  while (array->null_count() == 0 && array->type_id() == arrow::Type::FIXED_SIZE_LIST) {
    const auto& lists = static_cast<const arrow::FixedSizeListArray&>(*array);
    dims.push_back(lists.value_length());
    array = lists.values()->Slice(lists.value_offset(0), lists.length() * lists.value_length());
  }
  if (array->null_count() > 0 || array->length() == 0) return {};
  for (const auto& [dtype, type] : SharedDTypes()) {
    if (!type->Equals(array->type())) continue;
    const uint8_t* const first = array->data()->buffers[1]->data() + array->offset() * Width(dtype);
    return Tensor::FromMemory(dtype, std::move(dims), first, array);
  }
  return {};
}

// A column of Arrow's type for tensors has each one as a flat list, and their shape in its type.
Tensor ColumnAsTensor(const ArrayPtr& array) {
  const auto* shaped =
      dynamic_cast<const arrow::extension::FixedShapeTensorType*>(array->type().get());
  if (shaped == nullptr) return AsTensor(array);
  const Tensor flat = AsTensor(static_cast<const arrow::ExtensionArray&>(*array).storage());
  if (!flat.defined() || !std::ranges::is_sorted(shaped->permutation())) return {};
  Dims dims = {array->length()};
  dims.insert(dims.end(), shaped->shape().begin(), shaped->shape().end());
  return flat.View(flat.spec().With(std::move(dims)));
}

// The result points into `array`.
arrow::Result<ArrayPtr> ElementsToArrow(const Tensor& array) {
  for (const auto& [dtype, type] : SharedDTypes()) {
    if (dtype != array.dtype()) continue;
    return arrow::MakeArray(arrow::ArrayData::Make(
        type, array.size(), {nullptr, std::make_shared<arrow::Buffer>(array.bytes())}, 0));
  }
  if (array.dtype() == DType::kBool) {
    arrow::BooleanBuilder truths;
    ARROW_RETURN_NOT_OK(truths.AppendValues(array.data<uint8_t>(), array.size()));
    return truths.Finish();
  }
  if (Has16Bits(array.dtype())) {
    const Tensor wide = array.AsType(DType::kFloat32);
    arrow::FloatBuilder floats;
    ARROW_RETURN_NOT_OK(floats.AppendValues(wide.data<float>(), wide.size()));
    return floats.Finish();
  }
  arrow::LargeStringBuilder texts;
  for (const std::string& text : array.values<std::string>())
    ARROW_RETURN_NOT_OK(texts.Append(text));
  return texts.Finish();
}

arrow::Result<ArrayPtr> RowsToArrow(const Tensor& array) {
  if (array.spec().ragged_depth > 0) {
    const ragged::Rows& parts = ragged::PartsOf(array);
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr offsets, ElementsToArrow(parts.offsets));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, RowsToArrow(parts.values));
    return arrow::LargeListArray::FromArrays(*offsets, *values);
  }
  ARROW_ASSIGN_OR_RAISE(ArrayPtr rows, ElementsToArrow(array));
  for (int axis = array.rank() - 1; axis > 0; --axis) {
    const auto type =
        arrow::fixed_size_list(rows->type(), static_cast<int32_t>(array.dims()[axis]));
    rows = std::make_shared<arrow::FixedSizeListArray>(
        type, Product(std::span(array.dims()).first(axis)), rows);
  }
  return rows;
}

bool AreEqual(const Tensor& a, const Tensor& b) {
  if (a.spec() != b.spec()) return false;
  if (a.is_dense() && b.is_dense()) return a.data() == b.data() || Identical(a, b);
  const auto* first = a.kind<ragged::Stored>();
  const auto* second = b.kind<ragged::Stored>();
  return first && second && AreEqual(first->rows.offsets, second->rows.offsets) &&
         AreEqual(first->rows.values, second->rows.values);
}

}  // namespace

MemoryColumn::MemoryColumn(std::shared_ptr<arrow::ChunkedArray> cells) {
  if (cells->num_chunks() == 1) array_ = ColumnAsTensor(cells->chunk(0));
  if (!array_.defined()) cells_ = std::move(cells);
}

absl::StatusOr<std::shared_ptr<arrow::ChunkedArray>> MemoryColumn::ToArrow() const {
  if (cells_) return cells_;
  TRIB_ASSIGN_OR_RETURN(const ArrayPtr rows, FromArrow(RowsToArrow(array_)));
  return std::make_shared<arrow::ChunkedArray>(rows);
}

bool MemoryColumn::operator==(const MemoryColumn& other) const {
  if (cells_ && other.cells_)
    return cells_->Equals(*other.cells_, arrow::EqualOptions().nans_equal(true));
  return array_.defined() && other.array_.defined() && AreEqual(array_, other.array_);
}

absl::StatusOr<MemoryColumns> ImportColumns(ArrowArrayStream* stream) {
  TRIB_ASSIGN_OR_RETURN(const auto whole, FromArrow(arrow::ImportChunkedArray(stream)));
  TRIB_RETURN_IF_ERROR(FromArrow(whole->Validate()));
  if (whole->type()->id() != arrow::Type::STRUCT) return MemoryColumns{{"", MemoryColumn(whole)}};
  TRIB_ASSIGN_OR_RETURN(const auto parts, FromArrow(whole->Flatten()));
  MemoryColumns columns;
  for (int i = 0; i < std::ssize(parts); ++i)
    columns.emplace_back(whole->type()->field(i)->name(), MemoryColumn(parts[i]));
  return columns;
}

}  // namespace tributary
