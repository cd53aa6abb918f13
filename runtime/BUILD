load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "runtime",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    visibility = ["//bazel:may_use_runtime"],
    deps = [
        "//base:database",
        "//base:private_folder",
        "//executors:local",
        "//executors:remote",
        "//proto:checkpoint",
        "//proto:jobs",
        "@libraries//:json",
    ],
)
