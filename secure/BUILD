load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//bazel:may_use_secure"])

cc_library(
    name = "certificates",
    srcs = [
        "authority.cc",
        "credentials.cc",
        "identity.cc",
        "x509.cc",
    ],
    hdrs = [
        "authority.h",
        "credentials.h",
        "identity.h",
        "x509.h",
    ],
    deps = [
        "//base",
        "@libraries//:openssl",
    ],
)

# Private channels between the members of a joint computation, through a relay that is not trusted.
cc_library(
    name = "channels",
    srcs = [
        "channel.cc",
        "ciphers.cc",
        "ciphers.h",
        "handshake.cc",
        "sealed_channel.cc",
        "sealed_channel.h",
        "switchboard.cc",
    ],
    hdrs = [
        "channel.h",
        "handshake.h",
        "switchboard.h",
    ],
    deps = [
        ":certificates",
        "//proto:sharing",
    ],
)

cc_library(
    name = "sharing",
    srcs = glob(["sharing/*.cc"]),
    hdrs = glob(["sharing/*.h"]),
    # Highway compiles this file once for each instruction set, by including it.
    textual_hdrs = ["sharing/ring_kernels.cc"],
    deps = [
        ":channels",
        "//tensor",
        "@libraries//:highway",
    ],
)
