load("//bazel:cc.bzl", "cc_binary")

cc_binary(
    name = "tensors",
    srcs = ["tensors.cc"],
    deps = ["//tensor"],
)

# rules_shell is not installed.
# buildifier: disable=native-sh-test
sh_test(
    name = "deployment_test",
    timeout = "long",
    srcs = ["//tests:unittest.sh"],
    args = ["benchmarks/deployment_test.py"],
    data = glob([
        "*.py",
        "programs/*.py",
    ]) + [
        "//cmd:trib",
        "//cmd:trib-server",
        "//cmd:trib-worker",
        "//tests:harness",
    ],
    tags = ["threads"],
)
