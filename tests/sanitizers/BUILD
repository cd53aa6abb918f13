load("@rules_cc//cc:defs.bzl", "cc_library")

# --config=tsan links this into every binary.
cc_library(
    name = "thread_order",
    srcs = [
        "abseil_locks.cc",
        "grpc_callbacks.cc",
        "original.h",
    ],
    visibility = ["//visibility:public"],
    deps = ["@libraries//:abseil"],
    alwayslink = True,
)

# And --config=asan this.
cc_library(
    name = "address_options",
    srcs = ["address_options.cc"],
    visibility = ["//visibility:public"],
    alwayslink = True,
)
