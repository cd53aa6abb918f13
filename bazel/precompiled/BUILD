load("//bazel:cc.bzl", "OPTIMIZATIONS")
load(":header.bzl", "precompiled_header")

[precompiled_header(
    name = name,
    hdrs = ["common.h"] + (["testing.h"] if name == "test" else []),
    copts = copts,
    visibility = ["//:__subpackages__"],
) for name, copts in OPTIMIZATIONS.items()]
