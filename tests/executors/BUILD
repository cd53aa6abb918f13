load("//bazel:cc.bzl", "cc_library", "cc_test")

cc_library(
    name = "traced_code",
    testonly = True,
    srcs = [
        "random_code.cc",
        "traced_code.cc",
    ],
    hdrs = [
        "random_code.h",
        "traced_code.h",
    ],
    optimization = "test",
    visibility = ["//tests/executors:__subpackages__"],
    deps = [
        "//executors",
        "@libraries//:gtest",
    ],
)

cc_test(
    name = "executors_test",
    srcs = glob(["*_test.cc"]),
    tags = ["threads"],
    deps = [
        ":traced_code",
        "//compiler/autodiff",
        "//tests/compiler:type_text",
        "//transport",
        "@libraries//:gtest",
    ],
)
