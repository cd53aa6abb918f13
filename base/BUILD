load("//bazel:cc.bzl", "cc_library")

package(default_visibility = ["//bazel:may_use_base"])

# These have targets of their own, mostly because they link a library that the others do not need.
APART = [
    "cgroup",
    "database",
    "draw_arithmetic",
    "escaping",
    "json_object",
    "log",
    "metrics",
    "private_folder",
    "unicode",
]

cc_library(
    name = "base",
    srcs = glob(
        ["*.cc"],
        exclude = [name + ".cc" for name in APART],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [name + ".h" for name in APART],
    ),
    implementation_deps = [
        ":cgroup",
        ":draw_arithmetic",
    ],
    deps = [
        "@libraries//:abseil",
        "@libraries//:openssl",
    ],
)

cc_library(
    name = "draw_arithmetic",
    hdrs = ["draw_arithmetic.h"],
)

# The CUDA kernels include it.
exports_files(["draw_arithmetic.h"])

cc_library(
    name = "cgroup",
    srcs = ["cgroup.cc"],
    hdrs = ["cgroup.h"],
    deps = ["@libraries//:abseil"],
)

cc_library(
    name = "private_folder",
    srcs = ["private_folder.cc"],
    hdrs = ["private_folder.h"],
    deps = [":log"],
)

cc_library(
    name = "log",
    srcs = ["log.cc"],
    hdrs = ["log.h"],
    deps = [
        ":escaping",
        "@libraries//:spdlog",
    ],
)

cc_library(
    name = "escaping",
    srcs = ["escaping.cc"],
    hdrs = [
        "escaping.h",
        "json_object.h",
    ],
    deps = [
        "@libraries//:abseil",
        "@libraries//:json",
    ],
)

cc_library(
    name = "database",
    srcs = ["database.cc"],
    hdrs = ["database.h"],
    deps = [
        ":base",
        "@libraries//:sqlite",
    ],
)

cc_library(
    name = "metrics",
    srcs = ["metrics.cc"],
    hdrs = ["metrics.h"],
    deps = [
        ":base",
        "@libraries//:prometheus",
    ],
)

cc_library(
    name = "unicode",
    srcs = ["unicode.cc"],
    hdrs = ["unicode.h"],
    deps = [
        "@libraries//:abseil",
        "@libraries//:utf8proc",
    ],
)
