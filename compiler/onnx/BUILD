load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "onnx",
    srcs = glob(
        [
            "**/*.cc",
            "**/*.h",
        ],
        exclude = ["model.h"],
    ),
    hdrs = ["model.h"],
    copts = ["-O1"],
    visibility = ["//bazel:may_use_compiler"],
    deps = [
        "//base",
        "//base:escaping",
        "//compiler/ir",
        "@libraries//:onnx",
    ],
)
