load("//bazel:cc.bzl", "cc_library")

package(default_visibility = ["//bazel:may_use_data"])

cc_library(
    name = "data",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    # The library prefix's iconv.h is GNU libiconv's, and hides the C library's.
    linkopts = ["-liconv"],
    deps = [
        "//base",
        "//base:unicode",
        "//compiler/onnx",
        "//tensor",
        "//tensor:kernels",
        "@libraries//:archive",
        "@libraries//:arrow",
        "@libraries//:expat",
        "@libraries//:json",
        "@libraries//:parquet",
        "@libraries//:readstat",
        "@libraries//:toml",
    ],
)
