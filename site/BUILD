load("//bazel:cc.bzl", "cc_library")

cc_library(
    name = "site",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    visibility = ["//bazel:may_use_site"],
    deps = [
        "//base:database",
        "//base:escaping",
        "//base:private_folder",
        "//transport",
        "@libraries//:json",
        "@libraries//:toml",
    ],
)
