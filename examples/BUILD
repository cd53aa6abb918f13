load("@rules_cc//cc:defs.bzl", "cc_binary")

package(default_visibility = ["//bazel:may_use_products"])

filegroup(
    name = "programs",
    srcs = glob([
        "*/*.py",
        "*/*.toml",
        "tutorial/*.csv",
    ]),
)

exports_files(["digits/train"])

cc_binary(
    name = "fall",
    srcs = glob(["units/*"]),
    deps = ["//:tensor"],
)

cc_binary(
    name = "regression",
    srcs = ["traced/regression.cc"],
    deps = ["//:runtime"],
)
