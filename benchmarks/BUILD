load("//bazel:cc.bzl", "cc_binary")

cc_binary(
    name = "tensors",
    srcs = ["tensors.cc"],
    deps = ["//tensor"],
)

cc_binary(
    name = "many_sites",
    srcs = ["many_sites.cc"],
    deps = ["//site"],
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

# The tests on a GPU train small models of the same families.
filegroup(
    name = "family_models",
    srcs = [
        "family_models.py",
        "workloads.py",
    ],
    visibility = ["//tests:__subpackages__"],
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
