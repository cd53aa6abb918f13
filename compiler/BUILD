load("//bazel:cc.bzl", "cc_library")

package(default_visibility = ["//bazel:may_use_compiler"])

cc_library(
    name = "compile",
    srcs = ["compile.cc"] + glob(["workspace/*.cc"]),
    hdrs = ["compile.h"] + glob(["workspace/*.h"]),
    optimization = "light",
    deps = [
        ":program",
        "//compiler/frontend",
        "//compiler/frontend/library",
    ],
)

# Values and programs that CPython has made.
cc_library(
    name = "script",
    srcs = glob(["script/*.cc"]) + ["script/replay.h"],
    hdrs = glob(
        ["script/*.h"],
        exclude = ["script/replay.h"],
    ),
    optimization = "light",
    deps = [":compile"],
)

cc_library(
    name = "trace",
    srcs = ["trace.cc"],
    hdrs = ["trace.h"],
    deps = [":program"],
)

cc_library(
    name = "program",
    srcs = [
        "decode.cc",
        "encode.cc",
        "explain.cc",
        "program.cc",
    ],
    hdrs = [
        "encoding.h",
        "explain.h",
        "program.h",
    ],
    deps = [
        "//base:escaping",
        "//compiler/disclosure",
        "//compiler/mergeable",
        "//proto:program",
    ],
)
