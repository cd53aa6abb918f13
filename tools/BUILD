filegroup(
    name = "scripts",
    srcs = glob(["*.py"]),
    visibility = ["//tests/tools:__pkg__"],
)
