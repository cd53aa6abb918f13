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
        "handshake.cc",
        "sealed_channel.cc",
        "sealed_channel.h",
        "signatory.cc",
        "switchboard.cc",
    ],
    hdrs = [
        "channel.h",
        "ciphers.h",
        "handshake.h",
        "signatory.h",
        "switchboard.h",
        "trust.h",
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
    implementation_deps = ["//tensor:kernels"],
    # Highway compiles this file once for each instruction set, by including it.
    textual_hdrs = ["sharing/ring_kernels.cc"],
    deps = [
        ":channels",
        "//tensor",
        "@libraries//:highway",
    ],
)

cc_library(
    name = "aggregation",
    srcs = glob(["aggregation/*.cc"]),
    hdrs = glob(["aggregation/*.h"]),
    deps = [
        ":sharing",
        "//proto:secure_sum",
    ],
)

cc_library(
    name = "privacy",
    srcs = glob(["privacy/*.cc"]),
    hdrs = glob(["privacy/*.h"]),
    implementation_deps = ["//tensor:kernels"],
    textual_hdrs = ["privacy/clipping.cc"],
    deps = [
        ":channels",
        "//tensor",
        "@libraries//:highway",
    ],
)
