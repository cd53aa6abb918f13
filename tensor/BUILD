load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//bazel:may_use_tensor"])

# Tensors as containers of elements, with no ops.
cc_library(
    name = "storage",
    srcs = [
        "block_cache.cc",
        "dtype.cc",
        "format.cc",
        "memory_budget.cc",
        "spec.cc",
        "tensor.cc",
        "text_charges.cc",
    ],
    hdrs = [
        "block_cache.h",
        "dtype.h",
        "format.h",
        "kernel.h",
        "kind.h",
        "memory_budget.h",
        "spec.h",
        "tensor.h",
    ],
    implementation_deps = [":text_charges"],
    deps = ["//base"],
)

# Its definitions are in :storage. Only what runs kernels needs to see it.
cc_library(
    name = "text_charges",
    hdrs = ["text_charges.h"],
)

cc_library(
    name = "kernels",
    srcs = glob(["kernels/*.cc"]) + ["kernels/onednn.h"],
    hdrs = glob(
        ["kernels/*.h"],
        exclude = ["kernels/onednn.h"],
    ),
    copts = ["-O3"],
    # Highway compiles these files once for each instruction set, by including them.
    textual_hdrs = [
        "kernels/integer_matmul.cc",
        "kernels/thin_matmul.cc",
        "kernels/vector_math.cc",
        "kernels/winograd.cc",
    ],
    deps = [
        ":storage",
        "@libraries//:highway",
        "@libraries//:onednn",
    ],
)

cc_library(
    name = "tensor",
    srcs = [
        "bound_op.cc",
        "derivative.cc",
        "diagnostics.cc",
        "dispatch.cc",
        "draws.cc",
        "kernel_cache.cc",
        "named_ops.cc",
        "op.cc",
        "op_table.cc",
        "operators.cc",
        "signature.cc",
        "subscript.cc",
        "thread_state.cc",
    ] + glob([
        "autograd/*.cc",
        "ops/*",
        "ragged/*.cc",
    ]) + [
        "autograd/graph.h",
        "ragged/lowerings.h",
    ],
    hdrs = [
        "argument.h",
        "autograd.h",
        "autograd/record.h",
        "bound_op.h",
        "derivative.h",
        "diagnostics.h",
        "dispatch.h",
        "draws.h",
        "functions.h",
        "kernel_cache.h",
        "kind.h",
        "named_ops.h",
        "op.h",
        "op_table.h",
        "ragged.h",
        "ragged/kind.h",
        "ragged/rows.h",
        "secrecy.h",
        "signature.h",
        "subscript.h",
        "thread_state.h",
    ],
    # Lets the compiler vectorise the loops of ops that have no Highway kernel.
    copts = ["-fvect-cost-model=dynamic"],
    implementation_deps = [":kernels"],
    deps = [":storage"],
)

filegroup(
    name = "generated",
    srcs = [
        "named_ops.cc",
        "named_ops.h",
    ],
)
