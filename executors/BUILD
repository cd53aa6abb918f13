load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//bazel:may_use_executors"])

cc_library(
    name = "value",
    srcs = [
        "json.cc",
        "value.cc",
    ],
    hdrs = [
        "json.h",
        "value.h",
    ],
    deps = [
        "//compiler/ir",
        "//data",
        "@libraries//:json",
    ],
)

cc_library(
    name = "local",
    srcs = [
        "context.cc",
        "executable.cc",
        "federated_block.cc",
        "local_executor.cc",
        "local_function.cc",
        "named_rows.cc",
        "pairwise_fold.cc",
        "private_sums.cc",
        "slice_safeguards.cc",
        "state_file.cc",
    ] + glob([
        "joint/*.cc",
        "plan/*.cc",
    ]),
    hdrs = [
        "context.h",
        "executable.h",
        "executor.h",
        "federated_block.h",
        "local_executor.h",
        "local_function.h",
        "local_subround.h",
        "named_rows.h",
        "pairwise_fold.h",
        "pending.h",
        "private_sums.h",
        "safeguards.h",
        "slice_safeguards.h",
        "state_file.h",
    ] + glob([
        "joint/*.h",
        "plan/*.h",
    ]),
    implementation_deps = [
        "//tensor:kernels",
        "//tensor:text_charges",
    ],
    deps = [
        ":value",
        "//compiler:program",
        "//data",
        "//secure:aggregation",
        "//secure:privacy",
    ],
)

cc_library(
    name = "wire",
    srcs = glob(["wire/*.cc"]),
    hdrs = glob(["wire/*.h"]),
    deps = [
        ":local",
        "//base:log",
        "//base:metrics",
        "//proto:worker",
        "//secure:certificates",
    ],
)

cc_library(
    name = "remote",
    srcs = glob(
        ["remote/*"],
        exclude = ["remote/registry.h"],
    ),
    hdrs = ["remote/registry.h"],
    deps = [":wire"],
)

cc_library(
    name = "worker",
    srcs = glob(["worker/*.cc"]),
    hdrs = glob(["worker/*.h"]),
    deps = [
        ":wire",
        "//base:database",
        "//base:private_folder",
        "@libraries//:toml",
    ],
)
