load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "frontend",
    srcs = glob(["**/*.cc"]),
    hdrs = glob(["**/*.h"]),
    copts = ["-O1"],
    visibility = ["//compiler:__subpackages__"],
    deps = [
        "//compiler:program",
        "//compiler/frontend/syntax",
    ],
)
