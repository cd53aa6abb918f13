load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "report",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    copts = ["-O1"],
    visibility = ["//bazel:may_use_report"],
    deps = [
        "//runtime",
        "@libraries//:json",
    ],
)
