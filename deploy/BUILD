filegroup(
    name = "files",
    srcs = glob(["*/*"]),
    visibility = ["//bazel:may_use_products"],
)
