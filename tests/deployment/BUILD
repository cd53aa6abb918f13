# rules_shell is not installed.
# buildifier: disable=native-sh-test
[sh_test(
    name = module.removesuffix(".py"),
    timeout = "long",
    srcs = ["unittest.sh"],
    args = [module.removesuffix(".py")],
    data = glob(
        ["**/*.py"],
        exclude = ["*_test.py"],
    ) + [
        module,
        "//benchmarks:scripts",
        "//cmd:trib",
        "//cmd:trib-server",
        "//cmd:trib-worker",
        "//docs:pages",
        "//examples:programs",
        "//proto:jobs.proto",
        "//proto:program.proto",
        "//proto:worker.proto",
    ],
) for module in glob(["*_test.py"])]
