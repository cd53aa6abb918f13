load("//bazel:cc.bzl", "cc_library")

cc_library(
    name = "library",
    srcs = glob(["**/*.cc"]) + ["differentiation.h"],
    hdrs = ["library.h"],
    optimization = "light",
    visibility = ["//compiler:__subpackages__"],
    deps = [
        "//compiler/autodiff",
        "//compiler/batching",
        "//compiler/disclosure",
        "//compiler/frontend",
        "//compiler/onnx",
        "//stdlib",
    ],
)
