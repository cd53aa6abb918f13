load("//bazel:cc.bzl", "cc_binary")

cc_binary(
    name = "tensors",
    srcs = ["tensors.cc"],
    deps = ["//tensor"],
)

# This is trib, with the two functions of base/tiles.h replaced.
cc_binary(
    name = "trib_on_imagined_cores",
    srcs = ["imagined_cores.cc"],
    linkopts = [
        "-Wl,--wrap=_exit",
        "-Wl,--wrap=_ZN9tributary15ThreadsForTilesEv",
        "-Wl,--wrap=_ZN9tributary11ForEachTileEiN4absl12lts_2026052611FunctionRefIFviEEE",
    ],
    deps = [
        "//base",
        "//cmd:cli",
    ],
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
