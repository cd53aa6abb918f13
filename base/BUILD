load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//bazel:may_use_base"])

cc_library(
    name = "base",
    srcs = [
        "byte_count.cc",
        "core_turns.cc",
        "error.cc",
        "files.cc",
        "folders.cc",
        "location.cc",
        "name_order.cc",
        "random.cc",
        "sha256.cc",
        "spelling.cc",
        "thread_pool.cc",
        "unique_id.cc",
    ],
    hdrs = [
        "byte_count.h",
        "core_turns.h",
        "error.h",
        "files.h",
        "flat_delete.h",
        "folders.h",
        "location.h",
        "name_order.h",
        "ordered_fold.h",
        "random.h",
        "sha256.h",
        "spelling.h",
        "status_macros.h",
        "thread_pool.h",
        "unique_id.h",
    ],
    implementation_deps = [":cgroup"],
    deps = [
        "@libraries//:abseil",
        "@libraries//:openssl",
    ],
)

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
    hdrs = ["escaping.h"],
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
