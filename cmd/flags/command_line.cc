#include "cmd/flags/command_line.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "CLI/CLI.hpp"
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/error.h"
#include "base/escaping.h"
#include "base/options.h"
#include "base/spelling.h"
#include "base/version.h"
#include "cmd/flags/completion.h"
#include "cmd/flags/strict_values.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace tributary {
namespace {

// gRPC does not join its threads, so one may still be freeing its part of OpenSSL while OpenSSL's
// exit handler frees the same. A library registers that handler before main, when it is too early
// to turn it off. So the process ends before the libraries' handlers run.
void EndBeforeLibraries(int status, void* /*unused*/) {
  std::fflush(nullptr);
#ifdef __SANITIZE_ADDRESS__
  __lsan_do_leak_check();
#endif
  _exit(status);
}

// For the first flag or subcommand that the command does not have.
std::string Suggest(const CLI::App& app) {
  for (const CLI::App* const command : app.get_subcommands()) return Suggest(*command);
  std::vector<std::string> commands;
  for (const CLI::App* const command : app.get_subcommands({}))
    commands.push_back(command->get_name());
  if (const auto words = app.remaining(); !commands.empty() && !words.empty())
    return absl::StrCat(", and '", words[0], "' is none", DidYouMean(words[0], commands));
  std::vector<std::string> flags;
  for (const CLI::Option* const option : app.get_options()) flags.push_back(option->get_name());
  for (const std::string& word : app.remaining()) {
    if (!word.starts_with("--")) continue;
    const std::string typed = word.substr(0, word.find('='));
    // As in --num-rounds, which is spelt more like --subrounds.
    const std::string last = "-" + typed.substr(typed.rfind('-'));
    return last != typed && std::ranges::count(flags, last) > 0
               ? absl::StrCat("; did you mean '", last, "'?")
               : DidYouMean(typed, flags);
  }
  return "";
}

std::string AsFlag(std::string_view name, std::string_view value) {
  const std::string flag = name == "output" ? "-o" : "--" + absl::StrReplaceAll(name, {{"_", "-"}});
  return absl::StrCat(flag, value.empty() ? "" : " ", value);
}

}  // namespace

void AddExample(CLI::App& command, const std::string& example) {
  command.get_formatter()->enable_footer_formatting(false);
  command.footer("Example:\n  " + example);
}

CLI::App* AddCommand(CLI::App& parent, const char* name, const char* summary, const char* example) {
  CLI::App* const command = parent.add_subcommand(name, summary);
  AddExample(*command, example);
  return command;
}

int Main(CLI::App& app, int argc, char** argv, const std::function<absl::Status()>& command) {
  SetOptionSpeller(AsFlag);
  on_exit(EndBeforeLibraries, nullptr);
  // A closed pipe is then a failed write, which is reported like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // gRPC and protobuf log what we report ourselves.
  absl::InitializeLog();
  if (std::getenv("GRPC_VERBOSITY") == nullptr)
    absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);

  app.set_version_flag("--version", app.get_name() + " " + kVersion, "Print the version");
  if (argc > 1 && argv[1] == std::string_view("--complete")) {
    for (const std::string& offer : Complete(app, {argv + 2, argv + argc}))
      std::cout << offer << '\n';
    return 0;
  }

  TakeStrictValues(app);
  absl::Status status;
  try {
    app.parse(argc, argv);
    status = command();
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    status = Refused(error.what(), Suggest(app), "\nhelp: see --help");
  } catch (const std::bad_alloc&) {
    status = Failed("out of memory");
  }
  if (status.ok()) return 0;
  const std::string_view first_line = status.message().substr(0, status.message().find('\n'));
  std::cerr << (absl::StrContains(first_line, "error[") ? "" : "error: ")
            << WithoutControls(status.message()) << '\n';
  return status.code() == kRefused ? 2 : 1;
}

void AddDataFlags(CLI::App& app, std::vector<std::string>& data, std::string& partition) {
  app.add_option("--data", data,
                 "Datasets: a TOML file of them, or one table, glob or folder by name")
      ->type_name("FILE.toml|NAME=PATH")
      ->allow_extra_args(false)
      ->take_all();
  app.add_option("--partition", partition,
                 "How NAME=PATH is divided: files, column:NAME, iid:N, quantity:N:ALPHA, "
                 "dirichlet:N:ALPHA:FIELD, capped_dirichlet:N:ALPHA:FIELD, "
                 "labels:N:PER_CLIENT:FIELD or shards:N:PER_CLIENT:FIELD")
      ->type_name("P");
}

void AddSecondsFlag(CLI::App& app, const char* name, std::optional<absl::Duration>& value,
                    const char* help) {
  constexpr double kLongest = 1e7;
  app.add_option_function<double>(
         name, [&value](double seconds) { value = absl::Seconds(seconds); }, help)
      ->type_name("SECONDS")
      ->check(CLI::Range(0.0, kLongest).description(""));
}

void ProgramFlags::AddTo(CLI::App& app) {
  app.add_option("FILE", file, "A program: Python source, or a compiled .pb")->required();
  app.add_option("--set", settings, "Override a tb.param")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
}

}  // namespace tributary
