# rules_shell is not installed.
# buildifier: disable=native-sh-test
[sh_test(
    name = module.removesuffix(".py"),
    timeout = "long",
    srcs = ["//tests:unittest.sh"],
    args = ["tests/deployment/" + module],
    data = glob(
        ["**/*.py"],
        exclude = ["*_test.py"],
    ) + [
        module,
        "//cmd:trib",
        "//cmd:trib-server",
        "//cmd:trib-worker",
        "//deploy:files",
        "//docs:pages",
        "//examples:programs",
        "//proto:sources",
        "//stdlib:sources",
        "//tests:harness",
    ],
    tags = ["threads"],
) for module in glob(["*_test.py"])]
