filegroup(
    name = "stubs",
    srcs = glob(["tributary/*.pyi"]),
    visibility = ["//tests:__subpackages__"],
)
