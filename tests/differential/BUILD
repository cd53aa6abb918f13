# rules_shell is not installed.
# buildifier: disable=native-sh-test
sh_test(
    name = "differential_test",
    srcs = ["first_seeds.sh"],
    args = ["$(rootpath //cmd:trib)"],
    data = glob(["*.py"]) + ["//cmd:trib"],
)
