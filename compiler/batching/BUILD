load("//bazel:cc.bzl", "cc_library")

cc_library(
    name = "batching",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//bazel:may_use_compiler"],
    deps = [
        "//compiler/ir",
        "//compiler/passes",
    ],
)
