load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "site_test",
    srcs = glob(["*_test.cc"]),
    copts = ["-O1"],
    deps = [
        "//compiler:compile",
        "//site",
        "@libraries//:gtest",
    ],
)
