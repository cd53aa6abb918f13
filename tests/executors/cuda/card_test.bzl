"""Tests that run on the test double of a card."""

def card_test(name, command, data, **arguments):
    # rules_shell is not installed.
    # buildifier: disable=native-sh-test
    native.sh_test(
        name = name,
        timeout = "eternal",
        srcs = ["//tests/executors/cuda:on_double.sh"],
        args = command,
        data = data + ["//tests/executors/cuda/double"],
        **arguments
    )
