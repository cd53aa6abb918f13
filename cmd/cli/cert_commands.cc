#include <memory>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "cmd/cli/commands.h"
#include "cmd/cli/console.h"
#include "launch/remote_job.h"
#include "secure/identity/authority.h"
#include "secure/identity/credentials.h"

namespace tributary {
namespace {

namespace fs = std::filesystem;

constexpr double kLongestDays = 36500;

struct Flags {
  std::string subject;  // The positional argument.
  std::string authority;
  std::string name;
  std::string role;
  std::optional<double> days;
  std::optional<std::string> out;
  std::vector<std::string> holders;
};

absl::Duration Lifetime(const Flags& flags, double usual_days) {
  return absl::Hours(24 * flags.days.value_or(usual_days));
}

JsonObject Describe(const Identity& identity) {
  return JsonObject()
      .Add("name", identity.name)
      .Add("role", NameOf(identity.role))
      .Add("serial", identity.serial)
      .Add("expires", FormatInstant(identity.expires));
}

absl::Status PrintKey(const char* member, const fs::path& file, const std::string& fingerprint) {
  return WriteOutput(JsonObject().Add(member, file.string()).Add("fingerprint", fingerprint));
}

absl::Status Ca(const Flags& flags) {
  TRIB_ASSIGN_OR_RETURN(
      const std::string fingerprint,
      CreateAuthority(flags.subject, flags.name.empty() ? "authority" : flags.name,
                      Lifetime(flags, 3650)));
  return PrintKey("authority", flags.subject, fingerprint);
}

absl::Status AskForCertificate(const Flags& flags) {
  TRIB_ASSIGN_OR_RETURN(const Role role, ParseRole(flags.role));
  TRIB_ASSIGN_OR_RETURN(const std::string fingerprint,
                        RequestCertificate(flags.subject, flags.name, role));
  return PrintKey("request", fs::path(flags.subject) / Credentials::kRequestFile, fingerprint);
}

absl::Status Sign(const Flags& flags) {
  TRIB_ASSIGN_OR_RETURN(const Role role, ParseRole(flags.role));
  fs::path request = flags.subject;
  if (std::error_code ignored; fs::is_directory(request, ignored))
    request /= Credentials::kRequestFile;
  const fs::path out = flags.out.value_or(fs::absolute(request).parent_path());
  TRIB_ASSIGN_OR_RETURN(
      const Issued issued,
      SignRequest(flags.authority, {request, flags.name, role, Lifetime(flags, 365), out}));
  return WriteOutput(
      Describe(issued.identity).Add("fingerprint", issued.fingerprint).Add("folder", out.string()));
}

absl::Status RevokeAndPublish(const Flags& flags) {
  TRIB_ASSIGN_OR_RETURN(const std::vector<Identity> revoked,
                        Revoke(flags.authority, flags.subject));
  for (const Identity& identity : revoked) TRIB_RETURN_IF_ERROR(WriteOutput(Describe(identity)));
  for (const std::string& folder : flags.holders)
    TRIB_RETURN_IF_ERROR(PublishRevocations(flags.authority, folder));
  if (flags.holders.empty()) {
    WriteNotice(absl::StrCat("this takes effect once ",
                             (fs::path(flags.authority) / Credentials::kRevokedFile).string(),
                             " is copied to the server's --tls folder"));
  }
  return absl::OkStatus();
}

}  // namespace

void AddCertCommands(CLI::App& app, Commands& commands) {
  const auto flags = std::make_shared<Flags>();
  CLI::App* const cert =
      AddCommand(app, "cert", "Make the folders that --tls names", "trib cert ca authority");
  cert->require_subcommand(1);
  const auto add = [&](const char* name, const char* summary, const char* example, auto* act,
                       const char* subject, const char* help) {
    CLI::App* const command = AddCommand(*cert, name, summary, example);
    command->add_option(subject, flags->subject, help)->required();
    commands[command] = [flags, act] { return act(*flags); };
    return command;
  };
  CLI::App* const ca =
      add("ca", "Make a consortium's authority", "trib cert ca authority --name heart-study", Ca,
          "DIR", "A new folder for it");
  CLI::App* const request =
      add("request", "Make a private key, and a request to certify it",
          "trib cert request tls --name zurich --role worker", AskForCertificate, "DIR",
          "The folder that --tls will name; a key that is there stays");
  CLI::App* const sign =
      add("sign", "Issue or renew a certificate",
          "trib cert sign request.pem --ca authority --name zurich --role worker", Sign, "REQUEST",
          "A request.pem, or its folder");
  CLI::App* const revoke =
      add("revoke", "Withdraw certificates", "trib cert revoke zurich --ca authority --tls hub",
          RevokeAndPublish, "WHO", "A name, for all of its certificates, or a serial number");
  for (CLI::App* const command : {sign, revoke}) {
    command->add_option("--ca", flags->authority, "The authority's folder")
        ->type_name("DIR")
        ->required();
  }
  for (CLI::App* const command : {request, sign}) {
    command->add_option("--name", flags->name, "The holder's name")->type_name("NAME")->required();
    command->add_option("--role", flags->role, "server, worker, dealer, analyst or administrator")
        ->type_name("ROLE")
        ->required();
  }
  ca->add_option("--name", flags->name, "The consortium's name")->type_name("NAME");
  const CLI::Validator days = CLI::PositiveNumber & CLI::Range(0.0, kLongestDays);
  ca->add_option("--days", flags->days, "How long it lasts (default: 3650)")->check(days);
  sign->add_option("--days", flags->days, "How long it lasts (default: 365)")->check(days);
  sign->add_option("--out", flags->out,
                   "For the holder's three files (default: beside the request)")
      ->type_name("DIR");
  revoke->add_option("--tls", flags->holders, "A folder to give the new list to: the server's")
      ->type_name("DIR")
      ->allow_extra_args(false);
}

}  // namespace tributary
