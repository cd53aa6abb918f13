#include <optional>
#include <utility>

#include "base/status_macros.h"
#include "nanobind/stl/filesystem.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"
#include "python/native/calls.h"
#include "python/native/inbox.h"
#include "python/native/request.h"
#include "transport/address.h"

namespace tributary::python {
namespace {

namespace fs = std::filesystem;

// The calls on a server. Each returns lines of JSON, as the command of the same name prints them.
class Analyst {
 public:
  Analyst(const std::string& address, std::optional<fs::path> tls, std::string name,
          std::string proxy, std::optional<double> wait)
      : server_{.address = Checked(ParseAddress(address)),
                .tls = std::move(tls),
                .server_name = std::move(name),
                .proxy = std::move(proxy)},
        wait_(wait ? std::optional(absl::Seconds(*wait)) : std::nullopt) {}

  std::string Submit(const Request& request, Inbox& inbox) const {
    JobClient client = Client(inbox);
    return JobLine(Unlocked([&] {
                     return SubmitJob(client, request.spec, request.data, request.submit,
                                      request.output, request.origin);
                   }).response.job())
        .ToString();
  }

  // Gives the job's events to the inbox until the job ends, and then copies it into `out`. Throws
  // unless the job has succeeded.
  void Wait(const std::string& job, const std::optional<fs::path>& out, Inbox& inbox) const {
    Unlocked([&]() -> absl::Status {
      JobClient client = Client(inbox);
      std::optional<ClaimedFolder> claim;
      if (out) {
        TRIB_ASSIGN_OR_RETURN(claim, ClaimForRun(*out));
      }
      const JobEvents events = out ? WithTensorBoard(*out, inbox.events()) : inbox.events();
      TRIB_ASSIGN_OR_RETURN(const v1::JobInfo ended,
                            client.Watch(job, 0, JobClient::Until::kEnd, events));
      absl::Status outcome = OutcomeOf(ended);
      if (out) outcome.Update(FetchInto(*out, client, job));
      return outcome;
    });
  }

  nb::dict Fetch(const std::string& job, Inbox& inbox) const {
    nb::dict files;
    for (auto& [name, content] : Unlocked([&] { return Client(inbox).Fetch(job); })) {
      const std::string_view bytes = content.Flatten();
      files[ToText(name)] = nb::bytes(bytes.data(), bytes.size());
    }
    return files;
  }

  std::string Describe(const std::string& job, Inbox& inbox) const {
    return JobLine(Unlocked([&] {
             return Client(inbox).Watch(job, INT64_MAX, JobClient::Until::kNow, {});
           }))
        .ToString();
  }
  std::string Cancel(const std::string& job, Inbox& inbox) const {
    return JobLine(Unlocked([&] { return Client(inbox).Cancel(job); })).ToString();
  }
  std::string Delete(const std::string& job, Inbox& inbox) const {
    return JobLine(Unlocked([&] { return Client(inbox).Delete(job); })).ToString();
  }

  std::vector<std::string> Jobs(Inbox& inbox) const {
    std::vector<std::string> lines;
    for (const v1::JobInfo& job : Unlocked([&] { return Client(inbox).List(); }))
      lines.push_back(JobLine(job).ToString());
    return lines;
  }
  std::vector<std::string> Workers(Inbox& inbox) const {
    std::vector<std::string> lines;
    for (const v1::WorkerInfo& worker : Unlocked([&] { return Client(inbox).ListWorkers(); }))
      lines.push_back(WorkerLine(worker).ToString());
    return lines;
  }

 private:
  JobClient Client(Inbox& inbox) const {
    return {server_, inbox.events().notice, wait_, &inbox.cancelled()};
  }

  Destination server_;
  std::optional<absl::Duration> wait_;
};

}  // namespace

void BindServers(nb::module_& module) {
  const auto optional = nb::arg().none();
  nb::class_<Analyst>(module, "Analyst")
      .def(nb::init<const std::string&, std::optional<fs::path>, std::string, std::string,
                    std::optional<double>>(),
           nb::arg(), optional, nb::arg(), nb::arg(), optional)
      .def("submit", &Analyst::Submit)
      .def("wait", &Analyst::Wait, nb::arg(), optional, nb::arg())
      .def("fetch", &Analyst::Fetch)
      .def("describe", &Analyst::Describe)
      .def("cancel", &Analyst::Cancel)
      .def("delete", &Analyst::Delete)
      .def("jobs", &Analyst::Jobs)
      .def("workers", &Analyst::Workers);
}

}  // namespace tributary::python
