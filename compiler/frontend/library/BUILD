load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "library",
    srcs = glob(["**/*.cc"]) + ["differentiation.h"],
    hdrs = ["library.h"],
    copts = ["-O1"],
    visibility = ["//compiler:__subpackages__"],
    deps = [
        "//compiler/autodiff",
        "//compiler/disclosure",
        "//compiler/frontend",
        "//compiler/onnx",
        "//stdlib",
    ],
)
