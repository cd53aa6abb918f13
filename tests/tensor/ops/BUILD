load("//bazel:cc.bzl", "cc_test")
load("//tests/executors/cuda:card_test.bzl", "card_test")

cc_test(
    name = "ops_test",
    srcs = [
        "batching_test.cc",
        "eager_test.cc",
        "ops_test.cc",
        "sample_lines.h",
        "secret_test.cc",
        "uses.cc",
        "uses.h",
    ],
    args = ["--gtest_filter=-*.OnCard*"],
    data = [
        "inputs.py",
        "samples.txt",
    ],
    shard_count = 2,
    deps = [
        "//compiler/autodiff",
        "//compiler/source",
        "//tests/compiler:local_program",
        "//tests/executors/cuda:on_card",
        "//tests/secure/sharing:jointly",
        "//tests/tensor:samples",
        "//tests/tensor/eager:kinds",
        "@libraries//:gtest",
    ],
)

card_test(
    name = "on_card_test",
    command = [
        "$(rootpath :ops_test)",
        "--gtest_filter=*.OnCard*",
    ],
    data = [":ops_test"],
)
