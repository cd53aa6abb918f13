filegroup(
    name = "stubs",
    srcs = glob(["tributary/*.pyi"]),
    visibility = ["//bazel:may_use_products"],
)
