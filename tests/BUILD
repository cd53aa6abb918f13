exports_files(["unittest.sh"])

filegroup(
    name = "harness",
    srcs = glob(["harness/**/*.py"]),
    visibility = [
        "//benchmarks:__pkg__",
        "//tests:__subpackages__",
    ],
)
