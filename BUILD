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
    name = "dist",
    srcs = [
        "CHANGELOG.md",
        "CONTRIBUTING.md",
        "README.md",
        "//cmd:trib",
        "//cmd:trib-server",
        "//cmd:trib-worker",
        "//deploy:files",
        "//docs:pages",
        "//examples:digits_table",
        "//examples:programs",
        "//proto:sources",
        "//typings:stubs",
    ],
    outs = ["tributary.tar.gz"],
    cmd = "$(location //bazel:package.sh) $@ $(location @libraries//:patchelf) $(location @libraries//:protoc) $(location @libraries//:digits.csv.gz) $(SRCS)",
    tools = [
        "//bazel:package.sh",
        "//bazel:prefix.sh",
        "@libraries//:digits.csv.gz",
        "@libraries//:patchelf",
        "@libraries//:protoc",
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
