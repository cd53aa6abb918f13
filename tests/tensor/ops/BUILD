load("//bazel:cc.bzl", "cc_test")

cc_test(
    name = "ops_test",
    srcs = [
        "eager_test.cc",
        "ops_test.cc",
        "sample_lines.h",
        "secret_test.cc",
        "uses.cc",
        "uses.h",
    ],
    data = [
        "inputs.py",
        "samples.txt",
    ],
    shard_count = 2,
    deps = [
        "//compiler/autodiff",
        "//compiler/source",
        "//tests/compiler:local_program",
        "//tests/secure/sharing:jointly",
        "//tests/tensor:samples",
        "//tests/tensor/eager:kinds",
        "@libraries//:gtest",
    ],
)
