load("//bazel:cc.bzl", "cc_library", "cc_test")

cc_library(
    name = "type_text",
    testonly = True,
    hdrs = ["type_text.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//compiler/ir"],
)

cc_library(
    name = "local_program",
    testonly = True,
    hdrs = ["local_program.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//compiler:compile",
        "//executors",
    ],
)

cc_test(
    name = "compiler_test",
    srcs = glob(["*_test.cc"]),
    data = [
        "//docs:pages",
        "//python:sources",
        "//tensor:generated",
    ],
    deps = [
        ":local_program",
        ":type_text",
        "//compiler:compile",
        "//compiler/reference",
        "//compiler/source",
        "//proto:program",
        "@libraries//:gtest",
    ],
)
