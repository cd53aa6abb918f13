#include "data/table/table.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "base/spelling.h"
#include "data/table/column_names.h"

namespace tributary {
namespace {

template <typename Float>
std::string ShortestText(Float value) {
  // The buffer has room for the 324 decimals of the smallest double.
  std::array<char, 400> text;
  // Adding zero turns -0 into 0.
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value + Float{0},
                                     std::chars_format::fixed)
                           .ptr};
}

}  // namespace

void Tally::Add(const Tally& other) {
  contents |= other.contents;
  present += other.present;
  words += other.words;
  shortest = std::min(shortest, other.shortest);
  longest = std::max(longest, other.longest);
  if (other.stored) stored = PromoteDTypes(stored.value_or(*other.stored), *other.stored);
  if (!shape) shape = other.shape;
  if (twins.empty()) twins = other.twins;
  low = std::min(low, other.low);
  high = std::max(high, other.high);
  if (other.has_too_many_levels) levels.clear();
  has_too_many_levels |= other.has_too_many_levels;
  for (const auto& [level, count] : other.levels) AddLevel(level, count);
}

void Tally::AddLevel(std::string_view level, int64_t count) {
  if (has_too_many_levels) return;
  levels[std::string(level)] += count;
  has_too_many_levels = levels.size() > kMostLevels;
  if (has_too_many_levels) levels.clear();
}

std::vector<Request> RequestsOfFile(const Reading& reading) {
  std::vector<Request> requests(reading.requests.begin(), reading.requests.end());
  std::vector<std::string> left_out = reading.description.dialect.optional;
  for (const FolderColumn& column : reading.folder_columns) left_out.push_back(column.name);
  for (const std::string& column : left_out) {
    const auto is_given = [name = FoldName(column)](const std::string& source) {
      return FoldName(source) == name;
    };
    for (Request& request : requests) {
      std::erase_if(request.sources, is_given);
      std::erase_if(request.settled, is_given);
    }
  }
  std::erase_if(requests, [](const Request& request) { return request.sources.empty(); });
  return requests;
}

absl::StatusOr<Dims> FitRows(const Field& field, int64_t rows, const Dims& stored) {
  Dims dims(field.spec.dims.begin() + 1, field.spec.dims.end());
  const int64_t values = Product(stored);
  if (dims.size() == stored.size()) {
    if (CanUnify(dims, stored)) {
      dims = stored;
    } else {
      dims = {kUnknown};
    }
  } else if (const auto open = std::ranges::find(dims, kUnknown); open != dims.end()) {
    *open = 1;
    if (const int64_t rest = Product(dims); rest > 0) *open = values / rest;
  }
  if (Product(dims) != values) {
    return Refused("field '", field.name, "' is ", field.spec, ", but a row has ",
                   stored.size() > 1 ? "the shape " + ToString(stored) : Count(values, "value"));
  }
  dims.insert(dims.begin(), rows);
  return dims;
}

std::string LabelText(double value) { return ShortestText(value); }
std::string LabelText(float value) { return ShortestText(value); }

}  // namespace tributary
