load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "ops_test",
    srcs = ["ops_test.cc"],
    copts = ["-O1"],
    data = [
        "inputs.py",
        "samples.txt",
    ],
    shard_count = 2,
    deps = [
        "//compiler/source",
        "//tests/compiler:local_program",
        "@libraries//:gtest",
    ],
)
