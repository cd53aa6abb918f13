load("//bazel:cc.bzl", "cc_test")

cc_test(
    name = "site_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//compiler:compile",
        "//site",
        "@libraries//:gtest",
    ],
)
