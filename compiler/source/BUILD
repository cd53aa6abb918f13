load("//bazel:cc.bzl", "cc_library")

cc_library(
    name = "source",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["source.h"],
    ),
    hdrs = ["source.h"],
    optimization = "light",
    visibility = ["//bazel:may_use_compiler"],
    deps = ["//compiler:program"],
)
