load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//bazel:may_use_data"])

PUBLIC_HEADERS = [
    "catalog.h",
    "dataset.h",
    "rows.h",
    "safetensors.h",
    "survey.h",
    "toml_file.h",
    "utf8.h",
]

cc_library(
    name = "data",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = PUBLIC_HEADERS,
    ),
    hdrs = PUBLIC_HEADERS,
    # The library prefix's iconv.h is GNU libiconv's, and hides the C library's.
    linkopts = ["-liconv"],
    deps = [
        "//base",
        "//compiler/onnx",
        "//tensor",
        "@libraries//:archive",
        "@libraries//:arrow",
        "@libraries//:json",
        "@libraries//:parquet",
        "@libraries//:toml",
    ],
)
