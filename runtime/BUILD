load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "runtime",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    visibility = ["//bazel:may_use_runtime"],
    deps = [
        "//base:database",
        "//executors:local",
        "//executors:remote",
        "//proto:checkpoint",
        "//proto:jobs",
    ],
)
