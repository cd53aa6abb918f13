load("//bazel:cc.bzl", "cc_test")

cc_test(
    name = "programs_test",
    timeout = "long",
    srcs = [
        "cases.cc",
        "cases.h",
        "json_match.h",
        "manual_test.cc",
        "programs_test.cc",
    ],
    data = glob(["*.cases"]) + ["//docs:pages"],
    shard_count = 2,
    deps = [
        "//tests/cmd:process",
        "@libraries//:json",
    ],
)
