load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "type_text",
    testonly = True,
    hdrs = ["type_text.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//compiler/ir"],
)

cc_test(
    name = "compiler_test",
    srcs = glob(["*_test.cc"]),
    copts = ["-O1"],
    deps = [
        ":type_text",
        "//compiler:compile",
        "//proto:program",
        "@libraries//:gtest",
    ],
)
