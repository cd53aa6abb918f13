load("//bazel:cc.bzl", "cc_library")

package(default_visibility = ["//bazel:may_use_executors"])

filegroup(
    name = "kernel_headers",
    srcs = glob(["cuda/kernels/**"]) + [
        "//base:draw_arithmetic.h",
        "//tensor:cpu/recurrent_cells.h",
    ],
)

cc_library(
    name = "kernels",
    textual_hdrs = [":kernel_headers"],
)

# NVRTC compiles the kernels at run time, so the commands carry their source.
genrule(
    name = "embed_kernel_headers",
    srcs = [":kernel_headers"],
    outs = ["kernel_headers.cc"],
    cmd = """{
      echo '#include "executors/cuda/driver/kernel_headers.h"'
      echo 'const std::vector<tributary::cuda::KernelHeader>& tributary::cuda::KernelHeaders() {'
      echo 'static const auto& headers = *new std::vector<KernelHeader>{'
      for file in $(SRCS); do
        name=$${file#external/*/}
        printf '{"%s", R"header(' "$${name#*/standard/}"
        cat "$$file"
        echo ')header"},'
      done
      echo '}; return headers; }'
    } > $@""",
)

# The test double runs a kernel's threads on fibres too.
cc_library(
    name = "fibre",
    srcs = ["cuda/fibre.cc"],
    hdrs = ["cuda/fibre.h"],
    deps = ["@libraries//:abseil"],
)

# Only this target sees NVIDIA's headers.
cc_library(
    name = "cuda_driver",
    srcs = glob(["cuda/driver/*.cc"]) + [
        "cuda/driver/libraries.h",
        "kernel_headers.cc",
    ],
    hdrs = glob(
        ["cuda/driver/*.h"],
        exclude = ["cuda/driver/libraries.h"],
    ) + ["cuda/kernels/geometry.h"],
    implementation_deps = ["@libraries//:cuda_headers"],
    deps = ["//tensor:buffers"],
)

# What executors/cuda/engine.h and device.h hide.
CUDA_INSIDE = glob(
    [
        "cuda/*.h",
        "cuda/lowering/*.h",
    ],
    exclude = [
        "cuda/device.h",
        "cuda/engine.h",
        "cuda/fibre.h",
        "cuda/self_check.h",
        "cuda/side_by_side.h",
    ],
)

APART = [
    "cuda/driver/**",
    "cuda/fibre.*",
    "cuda/kernels/**",
]

cc_library(
    name = "executors",
    srcs = glob(
        ["**/*.cc"],
        exclude = APART,
    ) + CUDA_INSIDE,
    hdrs = glob(
        ["**/*.h"],
        exclude = APART + CUDA_INSIDE,
    ),
    implementation_deps = [
        ":cuda_driver",
        ":fibre",
        "//tensor:kernels",
    ],
    deps = [
        "//compiler:program",
        "//data",
        "//secure:aggregation",
        "//secure:privacy",
        "@libraries//:json",
    ],
)
