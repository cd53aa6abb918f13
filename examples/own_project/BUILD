load("@rules_cc//cc:defs.bzl", "cc_binary")

cc_binary(
    name = "line",
    srcs = ["line.cc"],
    deps = ["@tributary//:tensor"],
)
