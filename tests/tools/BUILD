# rules_shell is not installed.
# buildifier: disable=native-sh-test
sh_test(
    name = "clang_tidy_test",
    size = "small",
    srcs = ["//tests:unittest.sh"],
    args = ["tests/tools/clang_tidy_test.py"],
    data = [
        "clang_tidy_test.py",
        "//tests:harness",
        "//tools:clang_tidy.py",
    ],
)
