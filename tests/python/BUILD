load("//tests/executors/cuda:card_test.bzl", "card_test")

# rules_shell is not installed.
# buildifier: disable=native-sh-test
[sh_test(
    name = module.removesuffix(".py"),
    timeout = "long",
    srcs = ["run.sh"],
    args = [module.removesuffix(".py")],
    data = [
        "fixture.py",
        module,
        "//:front_door",
        "//:wheel",
        "//docs:pages",
        "//examples:notebooks",
        "//examples:programs",
        "//tests:harness",
        "//tests/programs:cases_files",
    ],
    # A Python that was built without a sanitizer cannot load a module that has one.
    tags = ["wheel"],
) for module in glob(["*_test.py"])]

card_test(
    name = "on_card_test",
    command = [
        "tests/python/run.sh",
        "on_card",
    ],
    data = [
        "fixture.py",
        "on_card.py",
        "run.sh",
        "//:wheel",
        "//benchmarks:family_models",
        "//benchmarks/gpu:bundle_files",
    ],
    tags = ["wheel"],
)
