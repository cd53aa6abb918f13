load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "base_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    copts = ["-O1"],
    tags = ["threads"],
    deps = [
        "//base",
        "//base:cgroup",
        "@libraries//:gtest",
    ],
)
