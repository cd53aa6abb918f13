load("//bazel:cc.bzl", "cc_binary", "cc_library")

package(default_testonly = True)

cc_binary(
    name = "libcuda.so.1",
    srcs = [
        "driver.cc",
        "grid.cc",
        "grid.h",
        "module.h",
        "settings.h",
    ],
    linkshared = True,
    deps = [
        "//executors:fibre",
        "@libraries//:cuda_headers",
    ],
)

cc_binary(
    name = "libnvrtc.so.13",
    srcs = [
        "built_ins.h",
        "module.h",
        "nvrtc.cc",
        "settings.h",
    ],
    linkshared = True,
    local_defines = ['HOST_COMPILER=\\"$(CC)\\"'],
    optimization = "light",
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
    deps = [
        "@libraries//:abseil",
        "@libraries//:cuda_headers",
    ],
)

cc_binary(
    name = "libcublas.so.13",
    srcs = [
        "cublas.cc",
        "settings.h",
    ],
    linkshared = True,
    optimization = "full",
    deps = [
        "@libraries//:abseil",
        "@libraries//:cuda_headers",
    ],
)

# settings.h says how to use it.
filegroup(
    name = "double",
    srcs = [
        ":libcublas.so.13",
        ":libcuda.so.1",
        ":libnvrtc.so.13",
    ],
    visibility = [
        "//tests:__subpackages__",
    ],
)

cc_library(
    name = "kernels_on_host",
    srcs = [
        "built_ins.h",
        "kernels_on_host.cc",
        "module.h",
    ],
    deps = ["//executors:kernels"],
)
