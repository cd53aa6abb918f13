load("@rules_cc//cc:defs.bzl", "cc_binary")

package(default_visibility = ["//tests:__subpackages__"])

filegroup(
    name = "programs",
    srcs = glob([
        "*/*.py",
        "*/*.toml",
    ]),
)

cc_binary(
    name = "fall",
    srcs = glob(["units/*"]),
    deps = ["//tensor"],
)

cc_binary(
    name = "regression",
    srcs = ["traced/regression.cc"],
    deps = [
        "//compiler:trace",
        "//runtime",
    ],
)
