load("//bazel:cc.bzl", "cc_test")

cc_test(
    name = "data_test",
    size = "small",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = [
        "//base",
        "//data",
        "//tensor:storage",
        "@libraries//:gtest",
        "@libraries//:json",
    ],
)
