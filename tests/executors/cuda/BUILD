load("//bazel:cc.bzl", "cc_binary", "cc_library")
load(":card_test.bzl", "card_test")

package(default_testonly = True)

exports_files(["on_double.sh"])

cc_library(
    name = "on_card",
    srcs = ["on_card.cc"],
    hdrs = ["on_card.h"],
    optimization = "test",
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//executors",
        "@libraries//:gtest",
    ],
)

cc_binary(
    name = "plans",
    srcs = glob(["*_test.cc"]),
    optimization = "test",
    deps = [
        ":on_card",
        "//tests/compiler:local_program",
        "//tests/executors:traced_code",
        "//tests/tensor:samples",
    ],
)

card_test(
    name = "plans_test",
    command = ["$(rootpath :plans)"],
    data = [":plans"],
    shard_count = 2,
)

[card_test(
    name = module.removesuffix(".py"),
    command = [
        "tests/unittest.sh",
        "tests/executors/cuda/" + module,
    ],
    data = [
        "fixture.py",
        module,
        "//benchmarks/gpu:sources",
        "//cmd:trib",
        "//cmd:trib-server",
        "//cmd:trib-worker",
        "//tests:harness",
        "//tests:unittest.sh",
        "@libraries//:cuda_libraries",
    ],
    env = {"HOST_COMPILER": "$(CC)"},
    tags = tags,
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
) for module, tags in {
    "commands_test.py": ["threads"],
    "kernels_test.py": [],
}.items()]
