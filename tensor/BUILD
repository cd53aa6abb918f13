load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//bazel:may_use_tensor"])

# Tensors as containers of elements, with no ops.
cc_library(
    name = "storage",
    srcs = [
        "block_cache.cc",
        "dtype.cc",
        "format.cc",
        "spec.cc",
        "tensor.cc",
    ],
    hdrs = [
        "block_cache.h",
        "dtype.h",
        "format.h",
        "kernel.h",
        "spec.h",
        "tensor.h",
    ],
    deps = ["//base"],
)

cc_library(
    name = "kernels",
    srcs = glob(["kernels/*.cc"]) + ["kernels/onednn.h"],
    hdrs = glob(
        ["kernels/*.h"],
        exclude = ["kernels/onednn.h"],
    ),
    copts = ["-O3"],
    # Highway compiles this file once for each instruction set, by including it.
    textual_hdrs = ["kernels/vector_math.cc"],
    deps = [
        ":storage",
        "@libraries//:highway",
        "@libraries//:onednn",
    ],
)

cc_library(
    name = "tensor",
    srcs = [
        "derivative.cc",
        "dispatch.cc",
        "op.cc",
        "op_table.cc",
        "signature.cc",
        "subscript.cc",
    ] + glob(["ops/*"]),
    hdrs = [
        "derivative.h",
        "dispatch.h",
        "functions.h",
        "op.h",
        "op_table.h",
        "signature.h",
        "subscript.h",
    ],
    # Lets the compiler vectorise the loops of ops that have no Highway kernel.
    copts = ["-fvect-cost-model=dynamic"],
    deps = [
        ":kernels",
        ":storage",
    ],
)
