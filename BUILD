load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//tests:__subpackages__"])

# What another project may depend on. docs/tensors.md lists the public headers.
cc_library(
    name = "tensor",
    visibility = ["//visibility:public"],
    deps = ["//tensor"],
)

cc_library(
    name = "secrets",
    visibility = ["//visibility:public"],
    deps = ["//secure:sharing"],
)

cc_library(
    name = "session",
    visibility = ["//visibility:public"],
    deps = [
        "//compiler:compile",
        "//compiler:trace",
        "//runtime",
    ],
)

cc_library(
    name = "runtime",
    visibility = ["//visibility:public"],
    deps = [
        ":session",
        "//runtime:server",
    ],
)

genrule(
    name = "commands",
    srcs = [
        "//cmd:trib",
        "//cmd:trib-server",
        "//cmd:trib-worker",
    ],
    outs = ["commands.tar"],
    cmd = "$(location //bazel:commands.sh) $@ $(location @libraries//:patchelf) $(location @libraries//:protoc) $(SRCS)",
    tools = [
        "//bazel:commands.sh",
        "//bazel:prefix.sh",
        "@libraries//:patchelf",
        "@libraries//:protoc",
    ],
    visibility = ["//bazel:may_use_products"],
)

genrule(
    name = "dist",
    srcs = [
        "CHANGELOG.md",
        "CONTRIBUTING.md",
        "README.md",
        ":commands",
        "//deploy:files",
        "//docs:pages",
        "//examples:digits_table",
        "//examples:notebooks",
        "//examples:programs",
        "//proto:sources",
        "//python:sources",
    ],
    outs = ["tributary.tar.gz"],
    cmd = "$(location //bazel:package.sh) $@ $(location @libraries//:digits.csv.gz) $(SRCS)",
    tools = [
        "//bazel:package.sh",
        "//bazel:prefix.sh",
        "@libraries//:digits.csv.gz",
    ],
)

genrule(
    name = "wheel",
    srcs = [
        "README.md",
        "pyproject.toml",
        ":commands",
        "//python:modules",
        "//python:sources",
    ],
    outs = ["tributary_fl-2.0.0-cp311-abi3-manylinux_2_34_x86_64.whl"],
    cmd = " ".join([
        "$$(readlink -f $(location @nanobind//:python3)) -B $(location //bazel:make_wheel.py) $@",
        "--commands $(location :commands) --patchelf $(location @libraries//:patchelf)",
        "--protoc $(location @libraries//:protoc) --modules $(locations //python:modules)",
        "--sources $(locations //python:sources)",
    ]),
    tags = ["wheel"],
    tools = [
        "//bazel:make_wheel.py",
        "//bazel:prefix.sh",
        "//bazel:private_libraries.py",
        "@libraries//:patchelf",
        "@libraries//:protoc",
        "@nanobind//:python3",
    ],
)

# What the README has its reader run.
filegroup(
    name = "front_door",
    srcs = [
        "README.md",
        "install",
        "trib",
    ],
)
