load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

package(default_visibility = ["//bazel:may_use_products"])

# CLI11 is all in headers, and parsing flags needs no speed.
QUICK_TO_COMPILE = ["-O1"]

cc_library(
    name = "command_line",
    srcs = glob(["flags/*.cc"]),
    hdrs = glob(["flags/*.h"]),
    copts = QUICK_TO_COMPILE,
    deps = [
        "//base:cgroup",
        "//transport",
        "@libraries//:cli11",
    ],
)

cc_binary(
    name = "trib",
    srcs = glob(["cli/**"]),
    copts = QUICK_TO_COMPILE,
    # --workers starts the one beside it.
    data = [":trib-worker"],
    deps = [
        ":command_line",
        "//compiler:compile",
        "//compiler/onnx",
        "//compiler/source",
        "//report",
        "//runtime:rehearsal",
        "//runtime:server",
        "//site",
        "@libraries//:indicators",
    ],
)

cc_binary(
    name = "trib-server",
    srcs = glob(["server/*"]),
    copts = QUICK_TO_COMPILE,
    deps = [
        ":command_line",
        "//runtime:server",
        "@libraries//:grpc_reflection",
    ],
)

cc_binary(
    name = "trib-worker",
    srcs = glob(["worker/*"]),
    copts = QUICK_TO_COMPILE,
    deps = [
        ":command_line",
        "//site",
    ],
)
