load("//bazel:cc.bzl", "cc_library")

package(default_visibility = ["//bazel:may_use_runtime"])

REMOTE = [
    "job_client.*",
    "remote/**",
    "server/**",
]

# Sessions, scheduling and checkpoints. It links no gRPC.
cc_library(
    name = "runtime",
    srcs = glob(
        ["**/*.cc"],
        exclude = REMOTE + ["rehearsal.*"],
    ),
    hdrs = glob(
        ["**/*.h"],
        exclude = REMOTE + ["rehearsal.*"],
    ),
    implementation_deps = ["@libraries//:onnx"],
    deps = [
        "//base:database",
        "//base:escaping",
        "//base:log",
        "//base:metrics",
        "//base:private_folder",
        "//compiler/onnx",
        "//executors",
        "//proto:checkpoint",
        "@libraries//:json",
    ],
)

# The server, its connections to workers, and an analyst's client for it.
cc_library(
    name = "server",
    srcs = glob(
        REMOTE,
        exclude = ["**/*.h"],
    ),
    hdrs = glob(
        REMOTE,
        exclude = ["**/*.cc"],
    ),
    deps = [
        ":runtime",
        "//proto:jobs",
        "//transport",
    ],
)

# A job at one site, with both ends of the connection in this process.
cc_library(
    name = "rehearsal",
    srcs = ["rehearsal.cc"],
    hdrs = ["rehearsal.h"],
    deps = [
        ":server",
        "//site",
    ],
)
