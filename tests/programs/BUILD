load("//bazel:cc.bzl", "cc_test")

filegroup(
    name = "cases_files",
    srcs = glob(["*.cases"]),
    visibility = ["//tests:__subpackages__"],
)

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
    data = [
        ":cases_files",
        "//docs:pages",
    ],
    shard_count = 2,
    deps = [
        "//tests/cmd:process",
        "@libraries//:json",
    ],
)
