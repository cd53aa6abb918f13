load("//bazel:cc.bzl", "cc_binary", "cc_library")

package(default_visibility = ["//bazel:may_use_products"])

# These are optimised lightly: CLI11 is all in headers, and parsing flags needs no speed.

cc_library(
    name = "command_line",
    srcs = glob(["flags/*.cc"]),
    hdrs = glob(["flags/*.h"]),
    optimization = "light",
    deps = [
        "//base:cgroup",
        "//transport",
        "@libraries//:cli11",
    ],
)

cc_library(
    name = "cli",
    srcs = glob(["cli/**"]),
    optimization = "light",
    deps = [
        ":command_line",
        "//compiler/onnx",
        "//compiler/source",
        "//executors:cuda_driver",
        "//launch",
        "//runtime:rehearsal",
        "//site",
        "@libraries//:indicators",
    ],
    alwayslink = True,
)

cc_binary(
    name = "trib",
    # --workers starts the one beside it.
    data = [":trib-worker"],
    deps = [":cli"],
)

cc_binary(
    name = "trib-server",
    srcs = glob(["server/*"]),
    optimization = "light",
    deps = [
        ":command_line",
        "//runtime:server",
        "@libraries//:grpc_reflection",
    ],
)

cc_binary(
    name = "trib-worker",
    srcs = glob(["worker/*"]),
    optimization = "light",
    deps = [
        ":command_line",
        "//launch:limits",
        "//site",
    ],
)
