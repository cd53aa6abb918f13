#include <memory>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "data/catalog.h"
#include "data/memory/memory_table.h"
#include "data/partition/rows.h"
#include "nanobind/stl/filesystem.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"
#include "python/native/values.h"

namespace tributary::python {
namespace {

using Tables = std::vector<std::pair<std::string, MemoryColumns>>;

MemoryColumns ImportStream(const nb::capsule& capsule) {
  void* const stream = PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream");
  if (stream == nullptr) throw nb::python_error();
  return Unlocked([stream] { return ImportColumns(static_cast<ArrowArrayStream*>(stream)); });
}

void Add(Catalog& catalog, const std::string& name, std::string keys, std::string file, int line,
         std::filesystem::path folder, std::optional<Tables> given) {
  DatasetSource source{std::move(keys), std::move(file), line, std::move(folder)};
  if (given) {
    std::vector<MemoryTable> tables;
    for (auto& [client, columns] : *given) {
      tables.push_back({client, std::move(columns)});
      Checked(Annotate(CountRows(tables.back()).status(),
                       given->size() == 1 ? "the dataset" : "client " + client));
    }
    source.tables = std::make_shared<const std::vector<MemoryTable>>(std::move(tables));
  }
  Unlocked([&] { return catalog.Add(name, std::move(source)); });
}

// Returns each client's number of rows, and the first rows of each field.
nb::tuple Preview(const Catalog& catalog, const std::string& name, int64_t most) {
  const std::vector<InferredField> inferred =
      Unlocked([&] { return catalog.InferFields(name, DType::kFloat32); });
  const std::vector<Field> fields(inferred.begin(), inferred.end());
  const Dataset dataset = Unlocked([&] { return catalog.Load(name, fields); });
  const std::vector<int64_t>& offsets = dataset.offsets();
  nb::dict sizes;
  std::vector<Tensors> parts(fields.size());
  for (int64_t client = 0; client < std::ssize(dataset.clients()); ++client) {
    sizes[ToText(dataset.clients()[client])] = offsets[client + 1] - offsets[client];
    if (client > 0 && offsets[client] >= most) continue;
    const Tensors rows = dataset.Rows(client);
    for (size_t i = 0; i < rows.size(); ++i)
      parts[i].push_back(
          SliceRows(rows[i], 0, std::min(offsets[client + 1], most) - offsets[client]));
  }
  nb::dict first;
  for (size_t i = 0; i < fields.size() && !parts[i].empty(); ++i)
    first[ToText(fields[i].name)] = ToPython(JoinRows(parts[i]));
  return nb::make_tuple(sizes, first);
}

}  // namespace

void BindDatasets(nb::module_& module) {
  nb::class_<MemoryColumn>(module, "Column").def(nb::init<Tensor>());
  module.def("import_stream", ImportStream);
  nb::class_<Catalog>(module, "Catalog")
      .def("__init__",
           [](Catalog* self, const std::vector<std::string>& files) {
             new (self) Catalog(Unlocked([&] { return Catalog::FromFlags(files, ""); }));
           })
      .def("add", Add, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("preview", Preview)
      .def_prop_ro("names", &Catalog::names);
}

}  // namespace tributary::python
