load("//bazel:cc.bzl", "cc_library")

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
    optimization = "light",
    visibility = ["//bazel:may_use_compiler"],
    deps = [
        "//base",
        "//base:escaping",
        "//compiler/ir",
        "@libraries//:onnx",
    ],
)
