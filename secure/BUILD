load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//bazel:may_use_secure"])

cc_library(
    name = "certificates",
    srcs = [
        "authority.cc",
        "credentials.cc",
        "identity.cc",
        "x509.cc",
        "x509.h",
    ],
    hdrs = [
        "authority.h",
        "credentials.h",
        "identity.h",
    ],
    deps = [
        "//base",
        "@libraries//:openssl",
    ],
)
