load("//bazel:cc.bzl", "cc_library")

cc_library(
    name = "executors",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    implementation_deps = ["//tensor:kernels"],
    visibility = ["//bazel:may_use_executors"],
    deps = [
        "//compiler:program",
        "//data",
        "//secure:aggregation",
        "//secure:privacy",
        "@libraries//:json",
    ],
)
