load("//bazel:cc.bzl", "cc_library")

cc_library(
    name = "syntax",
    srcs = glob(["*.cc"]) + ["expression_parser.h"],
    hdrs = [
        "ast.h",
        "lexer.h",
        "parser.h",
    ],
    visibility = ["//bazel:may_use_compiler"],
    deps = [
        "//tensor",
        "@libraries//:utf8",
    ],
)
