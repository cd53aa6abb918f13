load("//bazel:cc.bzl", "cc_library", "cc_test")

cc_library(
    name = "process",
    testonly = True,
    srcs = ["process.cc"],
    hdrs = ["process.h"],
    data = [
        "//cmd:trib",
        "//cmd:trib-server",
        "//cmd:trib-worker",
    ],
    optimization = "test",
    visibility = ["//tests:__subpackages__"],
    deps = [
        "@libraries//:abseil",
        "@libraries//:gtest",
    ],
)

cc_test(
    name = "cmd_test",
    srcs = [
        "commands_test.cc",
        "deployment_test.cc",
        "diagnostics_test.cc",
        "examples_test.cc",
        "training.h",
    ],
    data = [
        "//examples:fall",
        "//examples:in_memory",
        "//examples:programs",
        "//examples:regression",
    ],
    tags = ["threads"],
    deps = [
        ":process",
        "//base",
        "@libraries//:json",
    ],
)

cc_test(
    name = "exit_test",
    size = "small",
    srcs = ["exit_test.cc"],
    deps = [
        "//cmd:command_line",
        "@libraries//:cli11",
        "@libraries//:gtest",
        "@libraries//:openssl",
    ],
)
