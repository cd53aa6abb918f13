load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

package(default_visibility = ["//bazel:may_use_products"])

# CLI11 is all in headers, and parsing flags needs no speed.
QUICK_TO_COMPILE = ["-O1"]

SHARED = [
    "command_line",
    "completion",
    "connection_flags",
    "service_flags",
    "signals",
    "strict_values",
]

cc_library(
    name = "command_line",
    srcs = [name + ".cc" for name in SHARED],
    hdrs = [name + ".h" for name in SHARED],
    copts = QUICK_TO_COMPILE,
    deps = [
        "//base:cgroup",
        "//executors:wire",
        "@libraries//:cli11",
    ],
)

cc_binary(
    name = "trib",
    srcs = glob([
        "*_commands.cc",
        "console.*",
        "job_output.*",
        "output_file.*",
        "program_file.*",
        "run_*",
        "text_table.*",
    ]) + [
        "commands.h",
        "trib.cc",
    ],
    copts = QUICK_TO_COMPILE,
    # --workers starts the one beside it.
    data = [":trib-worker"],
    deps = [
        ":command_line",
        "//compiler:compile",
        "//compiler/onnx",
        "//compiler/source",
        "//report",
        "//runtime",
        "@libraries//:indicators",
        "@libraries//:onnx",
    ],
)

cc_binary(
    name = "trib-server",
    srcs = ["trib_server.cc"],
    copts = QUICK_TO_COMPILE,
    deps = [
        ":command_line",
        "//runtime",
        "@libraries//:grpc_reflection",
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
