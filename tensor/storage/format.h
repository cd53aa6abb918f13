#ifndef TRIBUTARY_TENSOR_STORAGE_FORMAT_H_
#define TRIBUTARY_TENSOR_STORAGE_FORMAT_H_

#include <string>
#include <string_view>

#include "tensor/storage/spec.h"

namespace tributary {

// The shortest digits that read back as the same number, laid out as Python's repr does.
std::string FloatRepr(double value);
std::string FloatRepr(float value);

// Python's repr of UTF-8 text. Of the characters past Latin-1, none is escaped.
std::string QuoteText(std::string_view text);

// Python's round(value, digits), which goes by the exact decimal value.
double RoundToDigits(double value, int64_t digits);

// Row-major elements as Python writes them: `format(x, spec)` for a scalar, and nested lists of
// such elements for an array. Throws on a format spec that the dtype does not take.
std::string FormatElements(const TensorSpec& spec, const void* elements, std::string_view format);

}  // namespace tributary

#endif  // TRIBUTARY_TENSOR_STORAGE_FORMAT_H_
