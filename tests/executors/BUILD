load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "executors_test",
    srcs = glob(["*_test.cc"]),
    copts = ["-O1"],
    tags = ["threads"],
    deps = [
        "//compiler/autodiff",
        "//tests/compiler:type_text",
        "//transport",
        "@libraries//:gtest",
    ],
)
