load("//bazel:cc.bzl", "cc_test")

cc_test(
    name = "transport_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//runtime:server",
        "@libraries//:gtest",
    ],
)
