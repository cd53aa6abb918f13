filegroup(
    name = "pages",
    srcs = glob([
        "*.md",
        "*.svg",
    ]),
    visibility = ["//bazel:may_use_products"],
)

exports_files(["tensors.md"])
