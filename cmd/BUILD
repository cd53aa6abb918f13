load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

package(default_visibility = ["//tests:__subpackages__"])

# CLI11 is all in headers, and parsing flags needs no speed.
QUICK_TO_COMPILE = ["-O1"]

cc_library(
    name = "command_line",
    srcs = ["command_line.cc"],
    hdrs = ["command_line.h"],
    copts = QUICK_TO_COMPILE,
    deps = [
        "//base",
        "//base:log",
        "@libraries//:cli11",
        "@libraries//:grpc",
    ],
)

cc_binary(
    name = "trib",
    srcs = [
        "console.cc",
        "console.h",
        "program_file.cc",
        "program_file.h",
        "run_command.cc",
        "run_command.h",
        "trib.cc",
    ],
    copts = QUICK_TO_COMPILE,
    # --workers starts the one beside it.
    data = [":trib-worker"],
    deps = [
        ":command_line",
        "//compiler:compile",
        "//compiler/source",
        "//runtime",
        "@libraries//:indicators",
    ],
)

cc_binary(
    name = "trib-server",
    srcs = ["trib_server.cc"],
    copts = QUICK_TO_COMPILE,
    deps = [
        ":command_line",
        "//runtime",
    ],
)

cc_binary(
    name = "trib-worker",
    srcs = ["trib_worker.cc"],
    copts = QUICK_TO_COMPILE,
    deps = [
        ":command_line",
        "//executors:worker",
    ],
)
