#include <openssl/crypto.h>
#include <unistd.h>

#include <cstdlib>

#include "CLI/CLI.hpp"
#include "base/error.h"
#include "cmd/flags/command_line.h"
#include "gtest/gtest.h"

namespace tributary {
namespace {

[[noreturn]] void RunRefusedCommand() {
  // OpenSSL calls this when it starts to free its tables.
  OPENSSL_atexit([] { _exit(9); });
  CLI::App app;
  std::string name = "trib";
  char* argv = name.data();
  std::exit(Main(app, 1, &argv, [] { return Refused("no"); }));
}

// gRPC's threads may still be using those tables.
TEST(ExitTest, ACommandEndsWithItsStatusBeforeOpenSslIsTakenDown) {
  EXPECT_EXIT(RunRefusedCommand(), testing::ExitedWithCode(2), "error: no");
}

}  // namespace
}  // namespace tributary
