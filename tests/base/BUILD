load("//bazel:cc.bzl", "cc_test")

cc_test(
    name = "base_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    tags = ["threads"],
    deps = [
        "//base",
        "//base:cgroup",
        "@libraries//:gtest",
    ],
)
