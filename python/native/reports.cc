#include <optional>
#include <utility>

#include "launch/output_file.h"
#include "launch/report_file.h"
#include "nanobind/stl/filesystem.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"
#include "python/native/calls.h"
#include "report/figure.h"
#include "report/page.h"

namespace tributary::python {
namespace {

using report::Record;
using Records = std::vector<Record>;

// If `experiment` is given, runs with the same one are taken to differ only in their seed.
Record Parse(const std::string& name, std::string lines, std::string settings, std::string sites,
             const std::optional<std::string>& experiment) {
  const report::RunTexts texts{std::move(lines), std::move(settings), std::move(sites)};
  Record record = Unlocked([&] { return Record::Parse(name, texts); });
  if (experiment) record.experiment = *experiment;
  return record;
}

void Save(const Records& runs, const std::filesystem::path& path, const std::string& metric,
          const std::string& across) {
  Checked(CheckNotOfRun(path));
  Checked(SaveReport(runs, path, metric, Checked(report::AcrossFor(runs, across))));
}

}  // namespace

void BindReports(nb::module_& module) {
  nb::class_<Record>(module, "Record")
      .def_static("parse", Parse, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("render_page", [](const Records& runs) { return ToText(report::RenderPage(runs)); });
  module.def(
      "render_svg", [](const Records& runs, const std::string& metric, const std::string& across) {
        return ToText(
            Checked(report::RenderSvg(runs, metric, Checked(report::AcrossFor(runs, across)))));
      });
  module.def("render_csv", [](const Records& runs, const std::string& metric) {
    return ToText(report::AsCsv(Checked(report::FindTable(runs, metric))));
  });
  module.def("render_table", [](const Records& runs, const std::string& metric) {
    return ToText(report::AsJson(Checked(report::FindTable(runs, metric))));
  });
  module.def("save_trees", [](const Record& run, const std::filesystem::path& path,
                              const std::string& part) { Checked(SaveTrees(run, path, part)); });
  module.def("save_report", Save);
}

}  // namespace tributary::python
