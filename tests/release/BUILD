# rules_shell is not installed.
# buildifier: disable=native-sh-test
[sh_test(
    name = module.removesuffix(".py"),
    timeout = "long",
    srcs = ["//tests:unittest.sh"],
    args = ["tests/release/" + module],
    data = glob([
        "secret_state/**",
        "stored/**",
        "uncounted/**",
    ]) + [
        "interface.py",
        "scene.py",
        module,
        "//cmd:trib",
        "//cmd:trib-server",
        "//cmd:trib-worker",
        "//docs:pages",
        "//proto:sources",
        "//python:sources",
        "//tests:harness",
    ],
) for module in [
    "interface_test.py",
    "secret_state_test.py",
    "stored_test.py",
    "uncounted_test.py",
]]

# buildifier: disable=native-sh-test
sh_test(
    name = "package_test",
    timeout = "long",
    srcs = ["//tests:unittest.sh"],
    args = ["tests/release/package_test.py"],
    data = [
        "interface.py",
        "package_test.py",
        "pages.py",
        "//:dist",
        "//:front_door",
        "//tests:harness",
    ],
)
