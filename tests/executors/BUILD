load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "executors_test",
    srcs = glob(["*_test.cc"]),
    copts = ["-O1"],
    tags = ["threads"],
    deps = [
        "//compiler/autodiff",
        "//executors:wire",
        "//tests/compiler:type_text",
        "@libraries//:gtest",
    ],
)
