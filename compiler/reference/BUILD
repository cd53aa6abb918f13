load("//bazel:cc.bzl", "cc_binary", "cc_library")

cc_library(
    name = "reference",
    srcs = [
        "named_ops.cc",
        "op_page.cc",
        "stubs.cc",
    ],
    hdrs = ["reference.h"],
    optimization = "light",
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//compiler/frontend/library",
        "//stdlib",
    ],
)

cc_binary(
    name = "write",
    srcs = ["write.cc"],
    deps = [":reference"],
)
