load("//bazel:cc.bzl", "cc_library")

package(default_visibility = ["//bazel:may_use_launch"])

cc_library(
    name = "limits",
    hdrs = ["limits.h"],
)

cc_library(
    name = "launch",
    srcs = glob(["*.cc"]),
    hdrs = glob(
        ["*.h"],
        exclude = ["limits.h"],
    ),
    optimization = "light",
    deps = [
        ":limits",
        "//compiler:compile",
        "//report",
        "//runtime:server",
    ],
)
