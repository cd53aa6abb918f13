# rules_shell is not installed.
# buildifier: disable=native-sh-test
[sh_test(
    name = module.removesuffix(".py"),
    size = "small",
    srcs = ["//tests:unittest.sh"],
    args = ["tests/tools/" + module],
    data = [
        module,
        "//tests:harness",
        "//tools:scripts",
    ],
) for module in glob(["*_test.py"])]
