load("//bazel:cc.bzl", "cc_library", "cc_test")

package(default_visibility = ["//tests:__subpackages__"])

cc_library(
    name = "jointly",
    testonly = True,
    hdrs = ["jointly.h"],
    deps = [
        "//secure:sharing",
        "@libraries//:gtest",
    ],
)

cc_test(
    name = "secret_test",
    timeout = "long",
    srcs = glob(["*.cc"]) + ["watched.h"],
    tags = ["threads"],
    deps = [
        ":jointly",
        "//tests/tensor:samples",
    ],
)
