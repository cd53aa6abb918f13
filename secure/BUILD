load("//bazel:cc.bzl", "cc_library")

package(default_visibility = ["//bazel:may_use_secure"])

cc_library(
    name = "identity",
    srcs = glob(["identity/*.cc"]),
    hdrs = glob(["identity/*.h"]),
    deps = [
        "//base",
        "@libraries//:openssl",
    ],
)

# Private channels between the members of a joint computation, through a relay that is not trusted.
cc_library(
    name = "channels",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        ":identity",
        "//proto:sharing",
    ],
)

cc_library(
    name = "sharing",
    srcs = glob(["sharing/**/*.cc"]),
    hdrs = glob(["sharing/**/*.h"]),
    implementation_deps = ["//tensor:kernels"],
    # Highway compiles this file once for each instruction set, by including it.
    textual_hdrs = ["sharing/ring/ring_kernels.cc"],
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
        "//proto:privacy",
        "//tensor",
        "@libraries//:highway",
    ],
)
