load("//bazel:cc.bzl", "cc_binary", "cc_library", "cc_test")

cc_library(
    name = "kinds",
    testonly = True,
    hdrs = ["kinds.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//tensor"],
)

cc_test(
    name = "eager_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    tags = ["threads"],
    deps = [
        ":kinds",
        "//tests/tensor:samples",
        "@libraries//:gtest",
    ],
)

# The C++ of the manual is one program, and its `text` blocks are that program's output.
genrule(
    name = "manual_blocks",
    srcs = ["//docs:tensors.md"],
    outs = [
        "manual.cc",
        "manual.txt",
    ],
    cmd = """
        blocks() { sed -n '/^```'$$1'$$/,/^```$$/{/^```/!p}' $<; }
        blocks cpp > $(location manual.cc)
        blocks text > $(location manual.txt)
    """,
)

cc_binary(
    name = "manual",
    testonly = True,
    srcs = ["manual.cc"],
    optimization = "light",
    deps = ["//:secrets"],
)

# rules_shell is not installed.
# buildifier: disable=native-sh-test
sh_test(
    name = "manual_test",
    size = "small",
    srcs = ["manual_test.sh"],
    data = [
        "manual.txt",
        ":manual",
    ],
)
