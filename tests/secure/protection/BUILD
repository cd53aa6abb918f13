load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "protection_test",
    timeout = "long",
    srcs = glob(["*.cc"]),
    copts = ["-O1"],
    tags = ["threads"],
    deps = [
        "//secure:aggregation",
        "//secure:privacy",
        "@libraries//:gtest",
    ],
)
