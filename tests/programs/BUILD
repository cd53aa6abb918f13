load("//bazel:cc.bzl", "cc_test")
load("//tests/executors/cuda:card_test.bzl", "card_test")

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
    args = ["--gtest_filter=-*_on_a_card"],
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

card_test(
    name = "on_card_test",
    command = [
        "$(rootpath :programs_test)",
        "--gtest_filter=*_on_a_card",
    ],
    data = [":programs_test"],
)
