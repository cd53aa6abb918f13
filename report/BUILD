load("//bazel:cc.bzl", "cc_library")

cc_library(
    name = "report",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    optimization = "light",
    visibility = ["//bazel:may_use_report"],
    deps = [
        "//proto:tensorboard",
        "//runtime",
        "@libraries//:crc32c",
        "@libraries//:json",
    ],
)
