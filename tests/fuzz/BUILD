load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

TARGETS = {
    "compiler": ["//compiler:compile"],
    "parser": ["//compiler/frontend/syntax"],
    "verifier": ["//compiler/source"],
}

[cc_library(
    name = target + "_target",
    srcs = [target + ".cc"],
    deps = deps,
    alwayslink = True,
) for target, deps in TARGETS.items()]

cc_library(
    name = "coverage",
    srcs = ["coverage.cc"],
    linkopts = ["-Wl,--wrap=__sanitizer_cov_trace_pc"],
    alwayslink = True,
)

# tools/fuzz builds these, since they need libFuzzer for their main.
[cc_binary(
    name = target,
    tags = ["manual"],
    deps = [
        ":coverage",
        target + "_target",
    ],
) for target in TARGETS]
