load("@rules_cc//cc:defs.bzl", "cc_binary")

package(default_visibility = ["//bazel:may_use_products"])

filegroup(
    name = "programs",
    srcs = glob([
        "*/*.py",
        "*/*.toml",
        "tutorial/*.csv",
    ]) + ["digits/train"],
)

filegroup(
    name = "notebooks",
    srcs = glob(["*/*.ipynb"]),
)

genrule(
    name = "digits_table",
    srcs = ["@libraries//:digits.csv.gz"],
    outs = ["digits.csv"],
    cmd = "{ printf 'p%d,' {0..63} && echo digit && gzip -dc <$<; } >$@",
)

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

cc_binary(
    name = "in_memory",
    srcs = ["session/in_memory.cc"],
    deps = ["//:session"],
)
