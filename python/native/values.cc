#include "python/native/values.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "base/error.h"
#include "data/partition/rows.h"
#include "executors/json.h"
#include "nanobind/ndarray.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"
#include "tensor/ragged/kind.h"

namespace tributary::python {
namespace {

using Borrowed = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

// NumPy has no bfloat16, so such elements cross as their bits.
nb::dlpack::dtype ToDlpack(DType dtype) {
  if (dtype == DType::kBFloat16) return nb::dtype<uint16_t>();
  if (dtype == DType::kFloat16) return {nb::dtype<float>().code, 16, 1};
  return VisitDType(dtype, []<typename T>() {
    if constexpr (std::is_arithmetic_v<T>) return nb::dtype<T>();
    return nb::dlpack::dtype();
  });
}

Tensor Copy(const Tensor& tensor) {
  Tensor copy = Tensor::Allocate(tensor.spec());
  std::ranges::copy(tensor.bytes(), copy.mutable_data<char>());
  return copy;
}

Tensor Borrow(const Borrowed& array) {
  const auto* const dtype = std::ranges::find(kAllDTypes, array.dtype(), ToDlpack);
  if (dtype == kAllDTypes.end()) throw Error("type", "there is no dtype for this array's elements");
  Dims dims(array.shape_ptr(), array.shape_ptr() + array.ndim());
  return Tensor::FromMemory(*dtype, std::move(dims), array.data(),
                            std::make_shared<Borrowed>(array));
}

nb::object TextsToPython(const Tensor& tensor) {
  nb::list texts;
  for (const std::string& text : tensor.values<std::string>()) texts.append(ToText(text));
  const std::vector<int64_t> shape(tensor.dims().begin(), tensor.dims().end());
  return nb::module_::import_("numpy").attr("array")(texts, "T").attr("reshape")(shape);
}

nb::object RowsToPython(const Tensor& tensor) {
  const ragged::Rows& parts = ragged::PartsOf(tensor);
  const nb::object values = ToPython(parts.values);
  const std::span<const int64_t> offsets = parts.offsets.values<int64_t>();
  nb::list rows;
  for (size_t i = 0; i + 1 < offsets.size(); ++i)
    rows.append(values[nb::slice(offsets[i], offsets[i + 1])]);
  return rows;
}

const char* KindOf(const ir::Type& type) {
  if (type.is_tensor()) return "array";
  if (type.is_struct()) return "struct";
  return type.is_list() || type.is_at(ir::Placement::kClients) ? "list" : "placed";
}

void BindType(nb::module_& module) {
  nb::class_<ir::Type>(module, "Type")
      .def("__str__", &ir::Type::ToString)
      .def_prop_ro("kind", KindOf)
      .def_prop_ro("dtype",
                   [](const ir::Type& type) { return std::string(Name(type.spec().dtype)); })
      .def_prop_ro("dims",
                   [](const ir::Type& type) {
                     return std::vector<int64_t>(type.spec().dims.begin(), type.spec().dims.end());
                   })
      .def_prop_ro("ragged_depth", [](const ir::Type& type) { return type.spec().ragged_depth; })
      .def_prop_ro("names", &ir::Type::names)
      .def_prop_ro("parts", [](const ir::Type& type) {
        return std::vector<ir::Type>(type.elements().begin(), type.elements().end());
      });
}

}  // namespace

nb::object ToPython(Tensor tensor) {
  if (tensor.spec().ragged_depth > 0) return RowsToPython(tensor);
  if (!tensor.is_dense()) return nb::none();
  if (tensor.dtype() == DType::kString) return TextsToPython(tensor);
  auto* const owned = new Tensor(tensor.IsUnique() ? std::move(tensor) : Copy(tensor));
  const nb::capsule owner(owned,
                          [](void* pointer) noexcept { delete static_cast<Tensor*>(pointer); });
  const std::vector<size_t> shape(owned->dims().begin(), owned->dims().end());
  nb::object array = nb::ndarray<nb::numpy>(owned->mutable_data(), shape.size(), shape.data(),
                                            owner, nullptr, ToDlpack(owned->dtype()))
                         .cast();
  if (owned->dtype() != DType::kBFloat16) return array;
  return array.attr("view")(nb::module_::import_("ml_dtypes").attr("bfloat16"));
}

nb::object ToPython(const TypedValue& value) {
  const ir::Type& type = value.type();
  const bool is_each = type.is_at(ir::Placement::kClients);
  if (!type.is_struct() && !is_each && ir::IsPerClient(type)) return nb::none();
  const ir::Type member = ir::Unplaced(type);
  if (!is_each && member.is_tensor()) return ToPython(value.tensor());
  nb::list items;
  for (const TypedValue& item : value.Items()) items.append(ToPython(item));
  if (is_each || member.is_list()) return items;
  if (member.names().empty() || member.names()[0].empty()) return nb::tuple(items);
  nb::dict named;
  for (size_t i = 0; i < items.size(); ++i) named[ToText(member.names()[i])] = items[i];
  return named;
}

void BindValues(nb::module_& module) {
  BindType(module);
  nb::class_<Tensor>(module, "Tensor")
      .def_static("borrowed", Borrow, nb::arg().noconvert())
      .def_static(
          "copied", [](const Borrowed& array) { return Copy(Borrow(array)); },
          nb::arg().noconvert())
      .def_static("of_bool", &Tensor::Bool)
      .def_static("of_int", [](int64_t number) { return Tensor(number); })
      .def_static("of_float", [](double number) { return Tensor(number); })
      .def_static("of_texts",
                  [](const std::vector<std::string>& texts, const std::vector<int64_t>& dims) {
                    return Tensor::Of(Dims(dims.begin(), dims.end()), texts);
                  })
      .def_static("ragged", &ragged::Store);
  nb::class_<TypedValue>(module, "Value")
      .def(nb::init<const Tensor&>())
      .def_static("of_items", &TypedValue::Tuple)
      .def("to_json", [](const TypedValue& value) { return ToText(ToJson(value)); })
      .def("to_python", [](const TypedValue& value) { return ToPython(value); });
}

}  // namespace tributary::python
