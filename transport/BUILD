load("//bazel:cc.bzl", "cc_library")

cc_library(
    name = "transport",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    visibility = ["//bazel:may_use_transport"],
    deps = [
        "//base:log",
        "//base:metrics",
        "//executors",
        "//proto:worker",
        "//secure:identity",
    ],
)
