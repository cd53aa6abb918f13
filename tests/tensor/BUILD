load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "tensor_test",
    size = "small",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = ["-O1"],
    deps = [
        "//base",
        "//tensor",
        "//tensor:kernels",
        "//tensor:storage",
        "@libraries//:gtest",
        "@libraries//:highway",
    ],
)
