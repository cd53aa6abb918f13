filegroup(
    name = "files",
    srcs = glob(["*/*"]),
    visibility = ["//:__pkg__"],
)
