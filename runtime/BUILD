load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "runtime",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//bazel:may_use_runtime"],
    deps = [
        "//executors:local",
        "//executors:remote",
        "//proto:jobs",
    ],
)
