#include "executors/json.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/error.h"
#include "nlohmann/json.hpp"
#include "tensor/ragged/kind.h"
#include "tensor/storage/format.h"
#include "tensor/storage/memory_budget.h"

namespace tributary {
namespace {

using Json = nlohmann::json;

bool HasNames(const ir::Type& type) { return std::ranges::count(type.names(), "") == 0; }

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

template <typename T>
std::string FloatToJson(T x) {
  if (std::isfinite(x)) return FloatRepr(x);
  return std::isnan(x) ? "\"NaN\"" : x > 0 ? "\"Infinity\"" : "\"-Infinity\"";
}

class Reader {
 public:
  explicit Reader(bool has_parties) : has_parties_(has_parties) {}

  void Read(const Json& json, const ir::Type& type, PlacedValues& out) {
    if (type.is_struct()) {
      return ForEachField(json, type, [&](const Json& field, const ir::Type& element) {
        Read(field, element, out);
      });
    }
    PlacedValue& placed = out.emplace_back();
    if (type.is_at(ir::Placement::kClients)) {
      placed.per_client = ReadList(json, type, "a list with a value for each client");
    } else if (has_parties_ || !type.is_at(ir::Placement::kParty)) {
      Read(json, ir::Unplaced(type), placed.value);
    }
  }

 private:
  [[noreturn]] void Fail(const ir::Type& type, const std::string& wanted, const Json& found) const {
    const std::string what = found.is_array()    ? "a list of " + absl::StrCat(found.size())
                             : found.is_object() ? "an object"
                                                 : Dump(found).substr(0, 60);
    throw Error("", path_.empty() ? "" : absl::StrCat("at ", absl::StrJoin(path_, ""), ", "), type,
                " needs ", wanted, ", not ", what);
  }

  template <typename Visit>
  void ForEachItem(const Json& list, const Visit& visit) {
    for (size_t i = 0; i < list.size(); ++i) {
      path_.push_back(absl::StrCat("[", i, "]"));
      visit(list[i], i);
      path_.pop_back();
    }
  }

  template <typename Visit>
  void ForEachField(const Json& json, const ir::Type& type, const Visit& visit) {
    const size_t count = type.elements().size();
    if (json.is_array() && json.size() == count) {
      return ForEachItem(json,
                         [&](const Json& item, size_t i) { visit(item, type.elements()[i]); });
    }
    if (!HasNames(type)) Fail(type, absl::StrCat("a list of ", count), json);
    const auto has = [&json](const std::string& name) { return json.contains(name); };
    if (!json.is_object() || json.size() != count || !std::ranges::all_of(type.names(), has)) {
      Fail(type, "an object with just the keys " + absl::StrJoin(type.names(), ", "), json);
    }
    for (size_t i = 0; i < count; ++i) {
      path_.push_back("." + type.names()[i]);
      visit(json[type.names()[i]], type.elements()[i]);
      path_.pop_back();
    }
  }

  std::vector<Value> ReadList(const Json& json, const ir::Type& type, const char* wanted) {
    if (!json.is_array()) Fail(type, wanted, json);
    std::vector<Value> values(json.size());
    ForEachItem(json, [&](const Json& item, size_t i) { Read(item, type.member(), values[i]); });
    return values;
  }

  void Read(const Json& json, const ir::Type& type, Value& out) {
    if (type.is_struct()) {
      return ForEachField(json, type, [&](const Json& field, const ir::Type& element) {
        Read(field, element, out);
      });
    }
    if (type.is_list()) return out.push_back({.list = List::Of(ReadList(json, type, "a list"))});
    VisitDType(type.spec().dtype, [&]<typename T>() {
      Dims dims = type.spec().dims;
      std::vector<T> elements;
      const int depth = type.spec().ragged_depth;
      Levels levels(depth > 0 ? depth + 1 : 0, {0});
      ReadElements(json, type, dims, 0, levels, elements);
      dims.erase(dims.begin(), dims.begin() + depth);
      if (depth > 0) dims[0] = levels.back().back();
      std::ranges::replace(dims, kUnknown, 0);
      Tensor tensor = Tensor::Of<T>(dims, elements);
      for (int i = depth; i > 0; --i)
        tensor = ragged::Store(tensor, Tensor::Of<int64_t>({std::ssize(levels[i])}, levels[i]));
      out.push_back({std::move(tensor)});
    });
  }

  // For each axis of a ragged array up to its last ragged one, where each list along it ends.
  using Levels = std::vector<std::vector<int64_t>>;

  // The first list at each depth settles a dimension that the type leaves open.
  template <typename T>
  void ReadElements(const Json& json, const ir::Type& type, Dims& dims, size_t axis, Levels& levels,
                    std::vector<T>& elements) {
    if (axis == dims.size()) return elements.push_back(ReadElement<T>(json, type));
    const bool varies = axis < levels.size();
    if (varies) levels[axis].push_back(levels[axis].back() + std::ssize(json));
    if (!varies && json.is_array() && dims[axis] == kUnknown) dims[axis] = std::ssize(json);
    if (!json.is_array() || (!varies && std::ssize(json) != dims[axis])) {
      Fail(type, dims[axis] == kUnknown ? "a list" : absl::StrCat("a list of ", dims[axis]), json);
    }
    for (size_t i = 0; i < json.size(); ++i) {
      // Naming the place of every number would cost more than reading it.
      if (axis + 1 < dims.size()) path_.push_back(absl::StrCat("[", i, "]"));
      ReadElements(json[i], type, dims, axis + 1, levels, elements);
      if (axis + 1 < dims.size()) path_.pop_back();
    }
  }

  template <Float16Bits T>
  T ReadElement(const Json& json, const ir::Type& type) const {
    const auto number = ReadElement<double>(json, type);
    const auto rounded = static_cast<T>(number);
    if (std::isfinite(number) && std::isinf(static_cast<float>(rounded)))
      Fail(type, "a number within its range", json);
    return rounded;
  }

  template <typename T>
  T ReadElement(const Json& json, const ir::Type& type) const {
    using Limits = std::numeric_limits<T>;
    if constexpr (std::is_same_v<T, std::string>) {
      if (!json.is_string()) Fail(type, "a string", json);
    } else if constexpr (std::is_same_v<T, bool>) {
      if (!json.is_boolean()) Fail(type, "true or false", json);
    } else if constexpr (std::is_floating_point_v<T>) {
      if (json == "NaN") return Limits::quiet_NaN();
      if (json == "Infinity" || json == "-Infinity")
        return json == "Infinity" ? Limits::infinity() : -Limits::infinity();
      if (!json.is_number() || std::isinf(json.get<T>()))
        Fail(type, "a number within its range", json);
    } else {
      const auto number = json.is_number() ? json.get<long double>() : 0.5L;
      const bool was_rounded = json.is_number_float() && std::abs(number) > 0x1p53;
      if (number != std::trunc(number) || number < Limits::min() || number > Limits::max() ||
          was_rounded) {
        Fail(type, absl::StrCat("an integer from ", +Limits::min(), " to ", +Limits::max()), json);
      }
    }
    return json.get<T>();
  }

  // Whether the text has the values of parties.
  const bool has_parties_;
  std::vector<std::string> path_;
};

class Writer {
 public:
  void Write(const PlacedValue*& next, const ir::Type& type) {
    if (type.is_struct()) return WriteStruct(next, type);
    const PlacedValue& placed = *next++;
    if (type.is_at(ir::Placement::kParty)) {
      text_ += "null";
      return;
    }
    if (!type.is_at(ir::Placement::kClients)) return WriteValue(placed.value, ir::Unplaced(type));
    Bracketed("[]", placed.per_client.size(),
              [&](size_t i) { WriteValue(placed.per_client[i], type.member()); });
  }

  std::string text() && { return std::move(text_); }

 private:
  template <typename Item>
  void Bracketed(const char* brackets, size_t count, const Item& item) {
    text_ += brackets[0];
    for (size_t i = 0; i < count; ++i) {
      if (i > 0) text_ += ", ";
      item(i);
      ChargeText();
    }
    text_ += brackets[1];
  }

  // A value of no bytes at all, such as an array of empty rows, can have any length as text.
  void ChargeText() {
    constexpr int64_t kStep = 4096;
    if (std::ssize(text_) < charged_ + kStep) return;
    charges_.emplace_back(std::ssize(text_) - charged_);
    charged_ = std::ssize(text_);
  }

  template <typename Next>
  void WriteStruct(Next& next, const ir::Type& type) {
    const bool named = HasNames(type);
    Bracketed(named ? "{}" : "[]", type.elements().size(), [&](size_t i) {
      if (named) absl::StrAppend(&text_, Dump(type.names()[i]), ": ");
      Write(next, type.elements()[i]);
    });
  }

  void WriteValue(const Value& value, const ir::Type& type) {
    const Leaf* next = value.data();
    Write(next, type);
  }

  void Write(const Leaf*& next, const ir::Type& type) {
    if (type.is_struct()) return WriteStruct(next, type);
    const Leaf& leaf = *next++;
    if (type.is_list()) {
      const List* list = &leaf.list;
      return Bracketed("[]", list->size(), [&](size_t) {
        WriteValue(std::exchange(list, &list->rest())->first(), type.member());
      });
    }
    WriteTensor(leaf.tensor);
  }

  void WriteTensor(const Tensor& x) {
    if (!x.is_dense()) return WriteRows(x, 0, x.dims()[0]);
    VisitDType(x.dtype(), [&]<typename T>() {
      const T* element = x.data<T>();
      WriteElements(element, x.dims());
    });
  }

  void WriteRows(const Tensor& x, int64_t begin, int64_t end) {
    if (x.is_dense()) return WriteTensor(x.Rows(begin, end));
    const ragged::Rows& rows = ragged::PartsOf(x);
    const int64_t* const offsets = rows.offsets.data<int64_t>() + begin;
    Bracketed("[]", end - begin,
              [&](size_t i) { WriteRows(rows.values, offsets[i], offsets[i + 1]); });
  }

  template <typename T>
  void WriteElements(const T*& next, std::span<const int64_t> dims) {
    if (!dims.empty())
      return Bracketed("[]", dims[0], [&](size_t) { WriteElements(next, dims.subspan(1)); });
    const T& x = *next++;
    if constexpr (std::is_floating_point_v<Computed<T>>) {
      text_ += FloatToJson<Computed<T>>(x);
    } else {
      text_ += Dump(x);
    }
  }

  std::string text_;
  int64_t charged_ = 0;
  std::deque<MemoryBudget::Charge> charges_;
};

absl::StatusOr<PlacedValues> Parse(std::string_view text, const ir::Type& type, Reader reader) {
  // A shell strips the quotes of a lone string.
  const bool is_bare = ir::Unplaced(type) == ir::Type::Scalar(DType::kString) &&
                       !type.is_at(ir::Placement::kClients) && !text.starts_with('"');
  PlacedValues values;
  try {
    reader.Read(is_bare ? Json(text) : Json::parse(text), type, values);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    return Refused("this is not JSON: ", message.substr(message.find(']') + 2, 200));
  } catch (const Error& error) {
    return Refused(error.what());
  }
  return values;
}

}  // namespace

absl::StatusOr<PlacedValues> FromJson(std::string_view text, const ir::Type& type) {
  return Parse(text, type, Reader(/*has_parties=*/true));
}

absl::StatusOr<PlacedValues> ResultFromJson(std::string_view text, const ir::Type& type) {
  return Parse(text, type, Reader(/*has_parties=*/false));
}

std::string ToJson(const TypedValue& value) {
  Writer writer;
  const PlacedValue* next = value.parts().data();
  writer.Write(next, value.type());
  return std::move(writer).text();
}

std::string ToJson(double number) { return FloatToJson(number); }

}  // namespace tributary
