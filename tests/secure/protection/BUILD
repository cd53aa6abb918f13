load("//bazel:cc.bzl", "cc_test")

cc_test(
    name = "protection_test",
    timeout = "long",
    srcs = glob(["*.cc"]),
    tags = ["threads"],
    deps = [
        "//secure:aggregation",
        "//secure:privacy",
        "@libraries//:gtest",
    ],
)
