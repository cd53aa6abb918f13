load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "tensors",
    srcs = ["tensors.cc"],
    deps = ["//tensor"],
)

filegroup(
    name = "scripts",
    srcs = glob(["**/*.py"]),
    visibility = ["//tests:__subpackages__"],
)
