#include <memory>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/status_macros.h"
#include "executors/state_file.h"
#include "launch/option_effects.h"
#include "nanobind/stl/filesystem.h"
#include "nanobind/stl/map.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/set.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"
#include "python/native/compiled.h"
#include "python/native/inbox.h"
#include "python/native/request.h"
#include "python/native/values.h"
#include "runtime/store/initial_state.h"
#include "runtime/store/replay.h"

namespace tributary::python {
namespace {

namespace fs = std::filesystem;

// A LocalRun that keeps its last state and result. The inbox must outlive it.
class Simulation {
 public:
  Simulation(const Request& request, Inbox& inbox)
      : run_(
            Unlocked([&] { return LocalRun::Open(request.spec, request.output, request.origin); })),
        request_(request),
        inbox_(inbox) {}
  Simulation(const Simulation&) = delete;

  // The session's threads may be waiting for the lock, to give an array back.
  ~Simulation() {
    const InEngine engine;
    run_.reset();
  }

  // Runs up to `rounds` more, and returns whether the run has ended. A failure ends it too.
  bool Advance(int64_t rounds) {
    const InEngine engine;
    if (run_ == nullptr) return true;
    const absl::Status status = Step(rounds);
    if (status.ok() && !run_->session().is_done()) return false;
    Checked(End(status));
    return true;
  }

  void Close() {
    if (run_ != nullptr) Unlocked([this] { return End(absl::OkStatus()); });
  }

  std::optional<int64_t> first_round() const { return first_round_; }
  // No other call may be under way.
  std::optional<TypedValue> state() const {
    return run_ != nullptr && has_started_ ? run_->session().state() : state_;
  }
  const std::optional<TypedValue>& result() const { return result_; }

 private:
  absl::Status Step(int64_t rounds) {
    if (!has_started_) {
      JobEvents events = inbox_.events();
      // Python takes the result of a main as arrays, and its text may be large.
      if (!request_.spec.executable->program().is_process()) events.result = nullptr;
      TRIB_RETURN_IF_ERROR(run_->Start(request_.data, request_.local, events, inbox_.cancelled()));
      has_started_ = true;
    }
    Session& session = run_->session();
    if (request_.spec.executable->program().is_process()) return session.RunFor(rounds);
    if (rounds == 0 || session.is_done()) return absl::OkStatus();
    TRIB_ASSIGN_OR_RETURN(RoundResult done, session.Step());
    if (done.main) result_ = std::move(done.main->value);
    return absl::OkStatus();
  }

  absl::Status End(absl::Status outcome) {
    state_ = state();
    return std::exchange(run_, nullptr)->Close(std::move(outcome));
  }

  std::unique_ptr<LocalRun> run_;
  const std::optional<int64_t> first_round_ = run_->committed_round();
  const Request request_;
  Inbox& inbox_;
  bool has_started_ = false;
  std::optional<TypedValue> state_;
  std::optional<TypedValue> result_;
};

void BindOptions(nb::module_& module) {
  nb::class_<JobOptions> options(module, "Options");
  options.def_rw("seed", &JobOptions::seed)
      .def_rw("subrounds", &JobOptions::subrounds)
      .def_rw("rounds", &JobOptions::rounds)
      .def_rw("cohort", &JobOptions::cohort)
      .def_rw("eval_every", &JobOptions::eval_every)
      .def_rw("min_clients", &JobOptions::min_clients)
      .def_rw("min_sites", &JobOptions::min_sites)
      .def_rw("buffer", &JobOptions::buffer)
      .def_rw("concurrency", &JobOptions::concurrency)
      .def_rw("max_staleness", &JobOptions::max_staleness)
      .def_rw("speeds", &JobOptions::speeds)
      .def_rw("clients", &JobOptions::clients)
      .def_rw("profile", &JobOptions::profile)
      .def_rw("check_numerics", &JobOptions::check_numerics)
      .def_rw("maximize", &JobOptions::maximize)
      .def_rw("minimize", &JobOptions::minimize)
      .def_rw("patience", &JobOptions::patience)
      .def_rw("fraction_bits", &JobOptions::fraction_bits)
      .def_rw("epsilon", &JobOptions::epsilon)
      .def_rw("delta", &JobOptions::delta)
      .def_rw("quick_secure", &JobOptions::quick_secure);
  for (const auto& [name, member] :
       {std::pair{"wait", &JobOptions::wait}, {"round_timeout", &JobOptions::round_timeout}}) {
    options.def_prop_rw(
        name,
        [member](const JobOptions& self) -> std::optional<double> {
          const std::optional<absl::Duration>& time = self.*member;
          return time ? std::optional(absl::ToDoubleSeconds(*time)) : std::nullopt;
        },
        [member](JobOptions& self, double seconds) { self.*member = absl::Seconds(seconds); });
  }
}

void StartFrom(Request& request, const TypedValue& state) {
  request.spec.initial_state =
      Unlocked([&] { return EncodeState(LeavesAtServer(state.parts()), state.type()); });
}

void ReadInit(Request& request, const fs::path& path) {
  Unlocked([&] { return ReadInitialState(path, request.spec); });
  if (request.spec.initial_state.empty()) Checked(Refused(path.string(), " holds no state"));
  request.origin.init = path.string();
}

void BindRequest(nb::module_& module) {
  const auto optional = nb::arg().none();
  nb::class_<Request>(module, "Request")
      .def("__init__",
           [](Request* self, const Compiled& compiled, const Catalog& data) {
             new (self)
                 Request{{.executable = compiled.executable, .settings = compiled.settings}, data};
           })
      .def_prop_ro("options", [](Request& self) -> JobOptions& { return self.spec.options; })
      .def("set_argument", [](Request& self, const std::string& name,
                              const TypedValue& value) { self.spec.arguments[name] = value; })
      .def("set_params",
           [](Request& self, const Settings& settings) { self.spec.settings = settings; })
      .def(
          "set_place",
          [](Request& self, std::optional<int> threads, std::optional<int> workers,
             const fs::path& worker, const std::string& device, std::optional<int> lanes) {
            self.local = {threads, workers, worker, {device, lanes}};
          },
          optional, optional, nb::arg(), nb::arg(), optional)
      .def(
          "set_job",
          [](Request& self, const std::optional<std::string>& request_id, const std::string& job) {
            self.submit = {request_id, job};
          },
          optional, nb::arg())
      .def(
          "set_output",
          [](Request& self, const std::optional<fs::path>& folder, bool resume, bool tensorboard) {
            self.output = {folder, resume, tensorboard};
          },
          optional, nb::arg(), nb::arg())
      .def("set_origin",
           [](Request& self, const std::string& command, const std::string& program,
              const std::vector<std::string>& settings, const std::vector<std::string>& data) {
             self.origin = {command, program, settings, data, "", self.origin.init};
           })
      .def("start_from", StartFrom)
      .def("read_init", ReadInit)
      .def("read_replay",
           [](Request& self, const fs::path& folder, bool has_rounds) {
             Unlocked([&] { return ReadReplay(folder, has_rounds, self.spec); });
           })
      .def("check_options",
           [](const Request& self, const std::set<std::string>& given) {
             Checked(CheckOptionsFitPlace(given));
             Checked(CheckOptionsFitProgram(given, self.spec));
           })
      .def("check_upload",
           [](const Request& self, const std::string& name) {
             Checked(CheckUploadIsTaken(name, self.spec));
           })
      .def("settings_text",
           [](const Request& self) { return ToText(SettingsText(self.spec, self.origin)); });
}

}  // namespace

void BindRuns(nb::module_& module) {
  nb::class_<Inbox>(module, "Inbox")
      .def(nb::init<>())
      .def("cancel", &Inbox::Cancel)
      .def("take", [](Inbox& inbox) {
        nb::list events;
        for (const auto& [kind, line] : inbox.Take())
          events.append(nb::make_tuple(kind, ToText(line)));
        return events;
      });
  BindOptions(module);
  BindRequest(module);
  nb::class_<Simulation>(module, "Simulation")
      .def(nb::init<const Request&, Inbox&>(), nb::keep_alive<1, 3>())
      .def("advance", &Simulation::Advance)
      .def("close", &Simulation::Close)
      .def_prop_ro("first_round", &Simulation::first_round)
      .def_prop_ro("state", &Simulation::state)
      .def_prop_ro("result", &Simulation::result, nb::rv_policy::copy);
}

}  // namespace tributary::python
