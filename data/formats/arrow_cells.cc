#include "data/formats/arrow_cells.h"

#include "arrow/array.h"
#include "arrow/extension_type.h"
#include "arrow/util/float16.h"
#include "arrow/visit_array_inline.h"

namespace tributary {
namespace {

absl::Duration Elapsed(int64_t count, arrow::TimeUnit::type unit) {
  switch (unit) {
    case arrow::TimeUnit::SECOND:
      return absl::Seconds(count);
    case arrow::TimeUnit::MILLI:
      return absl::Milliseconds(count);
    case arrow::TimeUnit::MICRO:
      return absl::Microseconds(count);
    default:
      return absl::Nanoseconds(count);
  }
}

template <typename Type>
TimeValue TimeOf(const Type& type, int64_t count) {
  using enum TimeValue::Kind;
  if constexpr (std::is_same_v<Type, arrow::Date32Type>) {
    return {kLocal, absl::Hours(24) * count};
  } else if constexpr (std::is_same_v<Type, arrow::Date64Type>) {
    return {kLocal, absl::Milliseconds(count)};
  } else if constexpr (arrow::is_timestamp_type<Type>::value) {
    return {type.timezone().empty() ? kLocal : kUtc, Elapsed(count, type.unit())};
  } else {
    return {arrow::is_duration_type<Type>::value ? kDuration : kTimeOfDay,
            Elapsed(count, type.unit())};
  }
}

// Writes a run of elements, none of which is null.
struct Run {
  template <typename Array>
  arrow::Status Visit(const Array& array) {
    using Type = Array::TypeClass;
    if constexpr (arrow::is_number_type<Type>::value && !arrow::is_half_float_type<Type>::value) {
      writer.Numbers(std::span(array.raw_values() + begin, array.raw_values() + end));
    } else {
      for (int64_t i = begin; i < end; ++i) WriteOne(array, i);
    }
    return arrow::Status::OK();
  }

  template <typename Array>
  void WriteOne(const Array& array, int64_t i) {
    using Type = Array::TypeClass;
    if constexpr (arrow::is_boolean_type<Type>::value) {
      writer.Number(array.Value(i));
    } else if constexpr (arrow::is_half_float_type<Type>::value) {
      writer.Number(arrow::util::Float16::FromBits(array.Value(i)).ToFloat());
    } else if constexpr (arrow::is_decimal_type<Type>::value) {
      writer.Decimal(array.FormatValue(i));
    } else if constexpr (arrow::has_string_view<Type>::value) {
      writer.String(array.GetView(i));
    } else if constexpr (arrow::is_list_type<Type>::value ||
                         arrow::is_list_view_type<Type>::value) {
      writer.InList();
      WriteCells(*array.values(), array.value_offset(i),
                 array.value_offset(i) + array.value_length(i), writer);
    } else if constexpr (arrow::is_dictionary_type<Type>::value) {
      // Arrow does not check that an index lies within the dictionary.
      const int64_t at = array.GetValueIndex(i);
      at >= 0 && at < array.dictionary()->length()
          ? WriteCells(*array.dictionary(), at, at + 1, writer)
          : writer.Refuse("", "is none of the column's categories; the table is damaged");
    } else if constexpr (arrow::is_extension_type<Type>::value) {
      WriteCells(*array.storage(), i, i + 1, writer);
    } else if constexpr (arrow::is_temporal_type<Type>::value &&
                         !arrow::is_interval_type<Type>::value) {
      writer.Time(TimeOf(static_cast<const Type&>(*array.type()), array.Value(i)));
    } else {
      writer.Refuse(array.type()->name(), "is not a value or a list");
    }
  }

  int64_t begin;
  int64_t end;
  CellWriter& writer;
};

}  // namespace

void WriteCells(const arrow::Array& array, int64_t begin, int64_t end, CellWriter& writer) {
  while (begin < end) {
    Run run{begin, array.null_count() == 0 ? end : begin, writer};
    while (run.end < end && array.IsValid(run.end)) ++run.end;
    if (!arrow::VisitArrayInline(array, &run).ok())
      writer.Refuse(array.type()->name(), "cannot be read");
    if (run.end < end) writer.Missing();
    begin = run.end + 1;
  }
}

}  // namespace tributary
