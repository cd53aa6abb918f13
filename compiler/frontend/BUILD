load("//bazel:cc.bzl", "cc_library")

cc_library(
    name = "frontend",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    optimization = "light",
    visibility = ["//compiler:__subpackages__"],
    deps = [
        "//compiler:program",
        "//compiler/autodiff",
        "//compiler/frontend/syntax",
    ],
)
