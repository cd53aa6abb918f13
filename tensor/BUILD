load("//bazel:cc.bzl", "cc_library")

package(default_visibility = ["//bazel:may_use_tensor"])

# Dtypes, shapes and raw memory. It is all that a kernel sees of a tensor.
cc_library(
    name = "buffers",
    srcs = glob(["storage/*.cc"]),
    hdrs = glob(["storage/*.h"]) + ["cpu/kernel.h"],
    deps = ["//base"],
)

# Tensors as containers of elements, with no ops.
cc_library(
    name = "storage",
    srcs = [
        "sparse_rows.cc",
        "tensor.cc",
    ],
    hdrs = [
        "kind.h",
        "sparse_rows.h",
        "tensor.h",
    ],
    deps = [":buffers"],
)

# Eigen takes half as long again to compile with the -O3 of the other kernels.
cc_library(
    name = "decompositions",
    srcs = ["cpu/linalg/decomposition.cc"],
    hdrs = ["cpu/linalg/decomposition.h"],
    implementation_deps = ["@libraries//:eigen"],
    deps = [":buffers"],
)

cc_library(
    name = "kernels",
    srcs = glob(
        ["cpu/**/*.cc"],
        exclude = ["cpu/linalg/decomposition.cc"],
    ) + ["cpu/onednn.h"],
    hdrs = glob(
        ["cpu/**/*.h"],
        exclude = [
            "cpu/linalg/decomposition.h",
            "cpu/linalg/register_tiles-inl.h",
            "cpu/onednn.h",
            "cpu/vector_functions-inl.h",
        ],
    ),
    optimization = "full",
    # Highway compiles these files once for each instruction set, by including them.
    textual_hdrs = [
        "cpu/conversion.cc",
        "cpu/float_moves.cc",
        "cpu/linalg/integer_matmul.cc",
        "cpu/linalg/register_tiles-inl.h",
        "cpu/linalg/thin_matmul.cc",
        "cpu/lines.cc",
        "cpu/recurrent_back.cc",
        "cpu/register_loop.cc",
        "cpu/vector_functions-inl.h",
        "cpu/vector_math.cc",
        "cpu/vector_reductions.cc",
        "cpu/windows/direct.cc",
        "cpu/windows/halving_pool.cc",
        "cpu/windows/winograd.cc",
    ],
    deps = [
        ":buffers",
        ":decompositions",
        "@libraries//:highway",
        "@libraries//:onednn",
    ],
)

cc_library(
    name = "tensor",
    srcs = glob(
        [
            "*.cc",
            "autograd/*.cc",
            "ops/**/*.cc",
            "ragged/*.cc",
        ],
        exclude = [
            "sparse_rows.cc",
            "tensor.cc",
        ],
    ),
    hdrs = glob([
        "*.h",
        "autograd/*.h",
        "ops/**/*.h",
        "ragged/*.h",
    ]),
    implementation_deps = [
        ":kernels",
        "//base:draw_arithmetic",
        "//base:unicode",
    ],
    # Lets the compiler vectorise the loops of ops that have no Highway kernel.
    optimization = "vectorized",
    deps = [":storage"],
)

# The CUDA kernels include it.
exports_files(["cpu/recurrent_cells.h"])

filegroup(
    name = "generated",
    srcs = [
        "core_ops.h",
        "named_ops.cc",
        "named_ops.h",
    ],
)
