filegroup(
    name = "programs",
    srcs = glob(["*/*.py"]),
    visibility = ["//tests:__subpackages__"],
)
