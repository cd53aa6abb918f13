load("@rules_cc//cc:defs.bzl", "cc_library")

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
    copts = ["-O1"],
    visibility = ["//bazel:may_use_compiler"],
    deps = ["//compiler:program"],
)
