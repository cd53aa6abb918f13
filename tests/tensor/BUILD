load("//bazel:cc.bzl", "cc_library", "cc_test")

cc_library(
    name = "samples",
    testonly = True,
    srcs = [
        "arrays.cc",
        "samples.cc",
    ],
    hdrs = [
        "arrays.h",
        "samples.h",
    ],
    optimization = "test",
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//tensor",
        "@libraries//:gtest",
    ],
)

cc_test(
    name = "tensor_test",
    size = "small",
    srcs = glob(["*_test.cc"]) + [
        "calling.cc",
        "calling.h",
    ],
    deps = [
        ":samples",
        "//base",
        "//tensor",
        "//tensor:kernels",
        "//tensor:storage",
        "@libraries//:gtest",
        "@libraries//:highway",
    ],
)
