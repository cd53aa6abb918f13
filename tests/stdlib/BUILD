# rules_shell is not installed.
# buildifier: disable=native-sh-test
[sh_test(
    name = module.removesuffix(".py"),
    timeout = "long",
    srcs = ["//tests:unittest.sh"],
    args = ["tests/stdlib/" + module],
    data = [
        "fixture.py",
        "regression.py",
        module,
        "//cmd:trib",
        "//cmd:trib-worker",
        "//examples:programs",
        "//python:sources",
        "//stdlib:sources",
    ],
) for module in glob(["*_test.py"])]
