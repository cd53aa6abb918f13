load("//bazel:cc.bzl", "cc_test")

cc_test(
    name = "runtime_test",
    srcs = glob(["*_test.cc"]) + ["fake_workers.h"],
    tags = ["threads"],
    deps = [
        "//compiler:compile",
        "//compiler:trace",
        "//runtime:server",
        "@libraries//:gtest",
    ],
)
