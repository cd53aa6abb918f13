# rules_shell is not installed.
# buildifier: disable=native-sh-test
sh_test(
    name = "error_index_test",
    size = "small",
    srcs = ["//tests:unittest.sh"],
    args = ["tests/docs/error_index_test.py"],
    data = ["error_index_test.py"],
    # It reads every source in the repository, so it runs outside the sandbox and is never cached.
    tags = [
        "external",
        "local",
    ],
)
