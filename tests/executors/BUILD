load("//bazel:cc.bzl", "cc_test")

cc_test(
    name = "executors_test",
    srcs = glob(["*_test.cc"]) + [
        "traced_code.cc",
        "traced_code.h",
    ],
    tags = ["threads"],
    deps = [
        "//compiler/autodiff",
        "//tests/compiler:type_text",
        "//transport",
        "@libraries//:gtest",
    ],
)
