#include "data/partition/spill.h"

#include <cstring>
#include <string>
#include <string_view>

#include "base/status_macros.h"
#include "data/partition/rows.h"
#include "tensor/ragged/kind.h"

// For each field, a row stores the number of elements and then the elements. A string starts with
// its length.
namespace tributary {
namespace {

void PutCount(int64_t count, std::string& out) {
  out.append(reinterpret_cast<const char*>(&count), sizeof(count));
}

std::string_view TakeBytes(size_t count, std::string_view& in) {
  const std::string_view taken = in.substr(0, count);
  in.remove_prefix(count);
  return taken;
}

int64_t TakeCount(std::string_view& in) {
  int64_t count = 0;
  std::memcpy(&count, TakeBytes(sizeof(count), in).data(), sizeof(count));
  return count;
}

void PutRow(const Tensor& array, int64_t row, std::string& out) {
  const Tensor values = ValuesOf(array);
  const int64_t width = Product(std::span(values.dims()).subspan(1));
  const int64_t* const offsets =
      array.is_dense() ? nullptr : ragged::PartsOf(array).offsets.data<int64_t>();
  const int64_t begin = width * (offsets ? offsets[row] : row);
  const int64_t count = width * (offsets ? offsets[row + 1] - offsets[row] : 1);
  PutCount(count, out);
  if (values.dtype() != DType::kString) {
    out += values.bytes().substr(begin * Width(values.dtype()), count * Width(values.dtype()));
    return;
  }
  for (const std::string& text : values.values<std::string>().subspan(begin, count)) {
    PutCount(std::ssize(text), out);
    out += text;
  }
}

}  // namespace

absl::Status Spill::Append(const Tensors& batch) {
  for (size_t i = specs_.size(); i < batch.size(); ++i) specs_.push_back(batch[i].spec());
  std::string bytes;
  for (int64_t row = 0; row < batch[0].dims()[0]; ++row) {
    for (const Tensor& array : batch) PutRow(array, row, bytes);
    offsets_.push_back(file_->size() + std::ssize(bytes));
  }
  return file_->Append(bytes);
}

absl::StatusOr<Tensors> Spill::Take(std::span<const int64_t> rows) const {
  std::vector<RowBuffer> buffers;
  buffers.reserve(specs_.size());
  for (const TensorSpec& spec : specs_) buffers.push_back({spec.dtype});
  std::string record;
  for (const int64_t row : rows) {
    record.resize(offsets_[row + 1] - offsets_[row]);
    TRIB_RETURN_IF_ERROR(file_->Read(offsets_[row], record));
    std::string_view in = record;
    for (RowBuffer& buffer : buffers) {
      const int64_t count = TakeCount(in);
      if (buffer.dtype != DType::kString)
        buffer.numbers += TakeBytes(count * Width(buffer.dtype), in);
      for (int64_t i = 0; buffer.dtype == DType::kString && i < count; ++i)
        buffer.strings.emplace_back(TakeBytes(TakeCount(in), in));
      buffer.EndRow();
    }
  }
  Tensors arrays;
  for (size_t i = 0; i < specs_.size(); ++i) arrays.push_back(buffers[i].Release(specs_[i]));
  return arrays;
}

}  // namespace tributary
