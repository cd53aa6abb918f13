load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//bazel:may_use_base"])

cc_library(
    name = "base",
    srcs = [
        "error.cc",
        "files.cc",
        "location.cc",
        "random.cc",
        "sha256.cc",
        "spelling.cc",
        "thread_pool.cc",
    ],
    hdrs = [
        "error.h",
        "files.h",
        "flat_delete.h",
        "location.h",
        "ordered_fold.h",
        "random.h",
        "sha256.h",
        "spelling.h",
        "status_macros.h",
        "thread_pool.h",
    ],
    deps = [
        "@libraries//:abseil",
        "@libraries//:openssl",
    ],
)

cc_library(
    name = "log",
    srcs = ["log.cc"],
    hdrs = ["log.h"],
    deps = [
        "@libraries//:abseil",
        "@libraries//:spdlog",
    ],
)
