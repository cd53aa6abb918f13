load("@rules_cc//cc:defs.bzl", "cc_test")

cc_test(
    name = "programs_test",
    srcs = [
        "cases.cc",
        "cases.h",
        "programs_test.cc",
    ],
    copts = ["-O1"],
    data = glob(["*.cases"]),
    deps = [
        "//tests/e2e:process",
        "@libraries//:json",
    ],
)
